"""Seeded random checkpoints in the published layout. They make noise: good for numerics, speed and memory only."""
