"""The catalog of models, and a folder for each family. Importing this package loads none of them."""
