"""Model families, and the interface that they share. Importing this package loads none of them."""
