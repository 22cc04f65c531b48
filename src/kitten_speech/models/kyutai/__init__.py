"""Kyutai TTS 1.6B: speech that starts while words are still arriving, for one or two speakers."""
