"""Where data lives: files, wherever fsspec reaches, and database tables."""
