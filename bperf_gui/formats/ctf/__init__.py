"""The Common Trace Format, 1.8 and 2, as LTTng and perf's converter write it."""
