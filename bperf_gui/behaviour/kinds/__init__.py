"""Kinds of request: what each request does, and groups of those that do the same."""
