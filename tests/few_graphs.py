"""Importing this leaves Kitten TTS 2's audio decoder few and short graphs, since the pretend device captures slowly."""

from kitten_speech.models.kitten2.codec import cuda

cuda.FLOW_BUCKETS = (48,)  # a longer input gets a multiple, at its first use
cuda.COMMIT_BUCKETS = (288,)
cuda.VOCODER_BUCKETS = (64,)
