"""Flame graphs laid out, and written as folded stacks, SVG and pprof."""
