"""perf, LTTng and ftrace behind one interface, and what their events cost."""
