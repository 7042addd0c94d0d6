"""Frames that the kernel cannot see: those of Python, Ruby, the JVM and goroutines."""
