"""The Suspects tab."""
