"""Runs kittenml's own networks, in this process or in a child."""
