"""Traces of one program under rising load: finding the levels, and analysing them side by side."""
