"""Stretches of one trace in which requests took far longer than usual, and who began them."""
