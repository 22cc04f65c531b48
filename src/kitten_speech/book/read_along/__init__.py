"""An EPUB with EPUB 3 Media Overlays, in which a reading app marks each sentence as it is spoken."""
