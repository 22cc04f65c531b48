"""What the gates of the phoneme families share."""
