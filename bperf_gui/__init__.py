"""B-Perf finds performance antipatterns in Linux kernel traces taken under rising load."""

__version__ = "1.0.0"
