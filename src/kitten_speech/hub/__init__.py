"""Which files a model consists of, where they are, and getting them."""
