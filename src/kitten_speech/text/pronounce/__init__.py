"""The user's own pronunciations, and the scripts that a voice can pronounce."""
