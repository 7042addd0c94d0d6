"""Trends across loads, the indicators, and the ranking of suspects."""
