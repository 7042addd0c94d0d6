"""From an address to its function, file and line."""
