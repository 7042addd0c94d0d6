"""A file for each kind of lane."""
