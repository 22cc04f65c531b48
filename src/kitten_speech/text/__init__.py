"""What is spoken, and in which chunks."""
