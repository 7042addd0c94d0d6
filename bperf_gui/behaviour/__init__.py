"""Requests, critical paths, and the execution, memory and messaging projections."""
