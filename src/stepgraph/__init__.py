"""Vertex programs in a few lines of Python, compiled to machine code."""
