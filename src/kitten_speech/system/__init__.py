"""This machine: its cores, its GPU, its installed packages, and writing its files safely."""
