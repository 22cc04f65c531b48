"""Qualifies a tool: a gate compares the worker with the makers' code, a bench sizes it, and a marker records that."""
