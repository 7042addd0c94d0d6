"""Flame graphs: of critical paths, and of any threads over any time."""
