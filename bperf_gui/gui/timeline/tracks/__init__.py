"""A file for each kind of track."""
