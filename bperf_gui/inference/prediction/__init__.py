"""Predictions: a layered queueing model that is taken from the traces, and simulated."""
