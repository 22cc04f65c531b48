"""Cuts a text into sentences, and packs those into chunks."""
