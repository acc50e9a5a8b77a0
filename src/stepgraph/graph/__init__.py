"""Ids, adjacency and shards: the graph as the kernels see it."""
