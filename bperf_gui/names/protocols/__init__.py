"""Follows the messages of one connection, protocol by protocol."""
