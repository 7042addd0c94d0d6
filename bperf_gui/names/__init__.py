"""Endpoints, statuses and queries: how messages are reduced to them, and the file that keeps them."""
