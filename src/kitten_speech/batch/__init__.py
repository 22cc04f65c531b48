"""Many texts to many files, resumably, here or on a Ray cluster."""
