"""Runs kittenml's own networks."""
