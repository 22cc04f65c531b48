"""The engine of lm_decode=ternary, which speaks many chunks at once, each with the bits that it would have alone."""
