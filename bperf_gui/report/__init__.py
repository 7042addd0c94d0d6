"""Findings as text, JSON, CSV and PDF."""
