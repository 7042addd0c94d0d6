"""The timeline: tracks on one time axis."""
