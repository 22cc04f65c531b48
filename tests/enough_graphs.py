"""Importing this after `few_graphs` gives a short text in a stand-in's voice of 150 tokens its graphs at load."""

from kitten_speech.models.kitten2.codec import cuda

cuda.FLOW_BUCKETS = (208,)
cuda.VOCODER_BUCKETS = (32, 96)
