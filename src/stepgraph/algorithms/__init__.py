"""The ready-made jobs. Each is a program on the public API, with no private way in."""
