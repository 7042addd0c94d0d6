"""The text of `perf script` and ftrace, and their binary files by way of it."""
