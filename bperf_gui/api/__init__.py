"""The Python API. Import it from `bperf_gui`."""
