"""Where shards run: on this machine's threads, on Spark, or as plain Python."""
