"""Which resource limits a service: the full one beneath which nothing is full."""
