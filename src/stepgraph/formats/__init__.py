"""Bytes to node and edge columns and back, one file a family."""
