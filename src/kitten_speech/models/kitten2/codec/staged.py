"""The stages of audio_decode=tuned, on our own definitions of the networks. A CPU and a GPU share them."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from kitten_speech.audio.wav import Samples
from kitten_speech.core.job import Poll
from kitten_speech.engine.rng import Rng
from kitten_speech.models.kitten2.codec import base, flow, vocoder
from kitten_speech.models.kitten2.codec.base import FRAMES_PER_TOKEN, MELS, SAMPLES_PER_FRAME, Floats, Schedule
from kitten_speech.models.kitten2.codec.cached_flow import CachedFlow, Store, VoiceCaches
from kitten_speech.models.kitten2.codec.context import CachedContext, FlowCache, finished_blocks
from kitten_speech.models.kitten2.codec.layers import Array, CodecLayers
from kitten_speech.models.kitten2.codec.source import draw_phases, source_signal
from kitten_speech.models.kitten2.codec.vocoder import REACH_FRAMES
from kitten_speech.models.kitten2.voice.conditioning import Conditioning

# The most frames that the vocoder makes at once, so that its activations fit the CPU's cache and memory stays flat.
WINDOW_FRAMES = 256


class StagedCodec:
    """A `Codec` that runs each network layer by layer. A subclass may run them in its own way."""

    def __init__(self, net: CodecLayers, store: Store | None = None) -> None:
        self.net = net
        self.mixer = self._on_host("mel2wav.m_source.l_linear")
        self._speaker_layer = self._on_host("flow.spk_embed_affine_layer")
        self._voice_caches = VoiceCaches(store)

    def decode(self, voice: Conditioning, codes: Sequence[int], rng: Rng, poll: Poll) -> Samples:
        codes = base.pad_with_silence(codes)
        noise = rng.normal(FRAMES_PER_TOKEN * (len(voice.prompt_tokens) + len(codes)), MELS)
        mel = self.flow(voice, codes, noise, poll)
        source = source_signal(self.pitch(mel), draw_phases(rng), rng.normal(len(mel), SAMPLES_PER_FRAME), self.mixer)
        return base.fade_in(self.vocode(mel, source, poll))

    def flow(self, voice: Conditioning, codes: Sequence[int], noise: Floats, poll: Poll) -> Floats:
        """Return the mel of `codes`, with full attention. `noise` covers the voice's prompt too."""
        mel = self.flow_rows(voice, [*voice.prompt_tokens.tolist(), *codes], noise, poll, None)
        return mel[len(voice.prompt_mel) :]

    def causal_flow(self, voice: Conditioning, schedule: Schedule) -> CachedFlow:
        return CachedFlow(self, voice, self._voice_caches.get(self, voice, schedule))

    def flow_rows(
        self, voice: Conditioning, tokens: Sequence[int], noise: Floats, poll: Poll, cache: FlowCache | None
    ) -> Floats:
        """Return the mel after the blocks in `cache`, and add to those. Without one, attention is full.

        `tokens` and `noise` count from the start of the prompt.
        """
        start = base.BLOCK_TOKENS * cache.blocks if cache else 0
        first_frame = FRAMES_PER_TOKEN * start
        description = self._describe(voice, first_frame, len(noise))
        inputs = np.array(tokens[start:], np.int64), description, noise[first_frame:]
        on_device, description, own_noise = (self.net.from_numpy(each) for each in inputs)
        return self.net.to_numpy(self._run_flow(on_device, description, own_noise, poll, cache))

    def pitch(self, mel: Floats) -> Floats:
        return self.net.to_numpy(vocoder.pitch(self.net, self.net.from_numpy(mel)))

    def vocode(self, mel: Floats, source: Floats, poll: Poll, first_frame: int = 0) -> Samples:
        """Work in windows of equal size. Each also gets the frames that its samples depend on, so there is no seam."""
        frames = len(mel) - first_frame
        size = math.ceil(frames / math.ceil(frames / WINDOW_FRAMES))
        pieces = []
        for start in range(first_frame, len(mel), size):
            low, high = max(start - REACH_FRAMES, 0), start + size + REACH_FRAMES
            window = self.net.from_numpy(mel[low:high]), self.net.from_numpy(source[base.frame_samples(low, high)])
            wave = self._run_vocoder(*window, poll, start - low)
            pieces.append(self.net.to_numpy(wave[base.frame_samples(0, size)]))
        return np.concatenate(pieces)

    def _run_flow(self, tokens: Array, voice: Array, noise: Array, poll: Poll, cache: FlowCache | None) -> Array:
        if cache is None:
            return flow.network(self.net, tokens, voice, noise, poll)
        new_blocks = finished_blocks(len(tokens), len(noise))
        mel = flow.network(self.net, tokens, voice, noise, poll, partial(CachedContext, self.net, cache, new_blocks))
        cache.blocks += new_blocks
        return mel

    def _run_vocoder(self, mel: Array, source: Array, poll: Poll, first_frame: int) -> Array:
        return vocoder.network(self.net, mel, source, poll, first_frame)

    def _describe(self, voice: Conditioning, first_frame: int, end_frame: int) -> Floats:
        """Return what the estimator is told in these frames: the speaker, and the prompt's mel while that lasts."""
        weight, bias = self._speaker_layer
        length = max(float(np.sqrt(np.square(voice.x_vector).sum())), 1e-12)
        prompt = voice.prompt_mel[first_frame:end_frame]
        description = np.zeros((end_frame - first_frame, 2 * MELS), np.float32)
        description[:, :MELS] = (weight * (voice.x_vector / length)).sum(1) + bias
        description[: len(prompt), MELS:] = prompt
        return description

    def _on_host(self, name: str) -> tuple[Floats, Floats]:
        weight, bias = self.net.plain(name)
        return self.net.to_numpy(weight), self.net.to_numpy(bias)
