"""Reads Markdown, HTML, SSML and our own tags, whole or as they arrive."""
