"""The small summary of each load level, and what follows from the levels side by side."""
