"""Traces of several machines as one: their packets matched, and their clocks brought together."""
