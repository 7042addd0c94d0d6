"""Keeps the symbols of what ran with a study, so that its stacks have names on any machine."""
