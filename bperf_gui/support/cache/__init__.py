"""Keeps what is slow to derive from a trace."""
