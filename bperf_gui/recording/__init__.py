"""Runs a workload under a tracer."""
