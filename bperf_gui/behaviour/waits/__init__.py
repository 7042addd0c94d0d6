"""What requests wait for: critical paths, segments and resources."""
