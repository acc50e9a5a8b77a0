"""`read`, `run` and `Result`, which join the layers below."""
