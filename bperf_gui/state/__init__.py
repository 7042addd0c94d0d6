"""Events to intervals: threads, CPUs, interrupts, calls, descriptors and the heap. Knows no tracer."""
