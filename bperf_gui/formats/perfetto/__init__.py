"""Reads the ftrace events of a Perfetto trace."""
