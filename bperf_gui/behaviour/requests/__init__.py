"""Finds requests: their rules, stages and tiers."""
