"""Ranks functions, system calls and locks by how the slowness of requests follows their counts."""
