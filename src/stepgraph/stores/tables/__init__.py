"""HBase and Accumulo tables as sources of graphs and destinations of results."""
