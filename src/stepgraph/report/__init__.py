"""What a person sees of a run: progress, the answer, pictures and a page."""
