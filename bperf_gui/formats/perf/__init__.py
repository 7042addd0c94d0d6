"""Reads perf.data, as the kernel's `perf_event.h` and perf's `perf.data-file-format.txt` describe it."""
