"""Reads books and other documents into headings, paragraphs and chapters."""
