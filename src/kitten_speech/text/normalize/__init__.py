"""Spells out numbers, symbols and abbreviations."""
