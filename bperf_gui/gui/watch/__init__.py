"""File > Watch: the flight recorder, live."""
