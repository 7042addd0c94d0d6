"""The timeline: lanes on one time axis."""
