"""The Query tab."""
