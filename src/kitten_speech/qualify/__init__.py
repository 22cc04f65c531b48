"""The gate that compares the worker with kittenml, its bench, and the run that ends in a marker."""
