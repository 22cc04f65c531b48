"""kittenml's own networks, and the only use of its private names. tests/test_upstream.py fails when those change.

Importing this takes seconds and hundreds of megabytes. The tuned CPU path does so only to make a new voice.
"""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from kittenml.kittentts2 import KittenTTS2, model, vocoder
from kittenml.kittentts2.speaker import SpeakerEncoder
from safetensors import safe_open
from torch import Tensor
from transformers.initialization import no_init_weights

from kitten_speech.audio.wav import Samples
from kitten_speech.engines.kitten2.checkpoint import Checkpoint
from kitten_speech.engines.kitten2.codec.base import FRAMES_PER_TOKEN
from kitten_speech.engines.kitten2.lm.decode import Prompt
from kitten_speech.job import Job
from kitten_speech.models.voice import Voice

ENCODERS = ("tokenizer.", "speaker_encoder.")


class Cancellation:
    """Stops a network between two layers, where an exception leaves nothing half done."""

    def __init__(self, *networks: Any) -> None:
        self._check: Callable[[], None] = lambda: None
        for network in filter(None, networks):
            for module in network.modules():
                if next(module.children(), None) is None or torch.nn.utils.parametrize.is_parametrized(module):
                    module.register_forward_pre_hook(lambda module, arguments: self._check())

    @contextmanager
    def __call__(self, job: Job) -> Iterator[None]:
        self._check = job.check
        try:
            with torch.inference_mode():
                yield
        finally:
            self._check = lambda: None


class LanguageModel:
    """lm_decode=eager"""

    def __init__(self, checkpoint: Checkpoint, device: str) -> None:
        with patch.object(model, "S3Codec"):  # the engine has its own
            self.kitten = KittenTTS2(
                checkpoint.folder, checkpoint.config, device, weights=checkpoint.options.lm_weights
            )
        self._cancellable = Cancellation(self.kitten.model)

    def generate(self, prompt: Prompt, settings: Mapping[str, Any], budget: int, job: Job) -> Iterator[int]:
        """kittenml returns only the audio tokens, which hides whether it was cut, so its output is read on the way."""
        kitten, generate = self.kitten, self.kitten.model.generate
        tokens: list[int] = []

        def recording(ids: Tensor, **arguments: Any) -> Any:
            output = generate(ids, **arguments)
            tokens.extend(output[0, ids.shape[1] :].tolist())
            return output

        reference = {"embedding": prompt.speaker.to(kitten.device, kitten.dtype)}
        with (
            job.stage("tokens"),
            self._cancellable(job),
            patch.object(kitten.model, "generate", recording),
            patch.object(model, "build_generation_prompt", return_value=prompt.tokens),
        ):
            kitten._generate_tokens(reference, "", settings, budget, False, None, settings)
        yield from tokens


class ReferenceCodec:
    """audio_decode=reference. With `encoders_only`, it makes voices and holds half the weights."""

    def __init__(self, checkpoint: Checkpoint, device: str, *, encoders_only: bool = False) -> None:
        def read(path: str) -> dict[str, Tensor]:
            with safe_open(path, "pt") as file:
                state = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
            # Copied, as kittenml's are: a BLAS's sums depend on alignment. Each mapping's pages go when it closes.
            needed = [name for name in state if name.startswith(ENCODERS) or not encoders_only]
            for start in range(0, len(needed), 32):
                with safe_open(path, "pt") as file:
                    state |= {name: file.get_tensor(name).clone() for name in needed[start : start + 32]}
            return state

        def assign(network: torch.nn.Module, state: dict[str, Tensor], strict: bool) -> None:
            torch.nn.Module.load_state_dict(network, state, strict, assign=True)

        with (
            patch.object(vocoder, "hf_hub_download", return_value=str(checkpoint.decoder_file)),  # its one download
            patch.object(vocoder, "load_file", read),
            patch.object(vocoder.S3Gen, "load_state_dict", assign),
            no_init_weights(),
            warnings.catch_warnings(action="ignore", category=FutureWarning),
        ):
            self.codec = vocoder.S3Codec(device, student_weights=checkpoint.student_file)
        self.device, self._checkpoint = torch.device(device), checkpoint
        self._hift = self.codec.s3gen.mel2wav
        self.mixer = self._hift.m_source.l_linear.weight.detach(), self._hift.m_source.l_linear.bias.detach()
        self._cancellable = Cancellation(self.codec.s3gen, self.codec.student)

    def voice(self, clip: Path, transcript: str, known: Mapping[str, Any] | None, job: Job) -> Voice:
        """`known` holds what the checkpoint has worked out already for a built-in voice."""
        with self._cancellable(job):
            if known is None:
                speaker = SpeakerEncoder(self._checkpoint.speaker_file, device=self.device.type)(str(clip))
                known = {"embedding": speaker, "reference_tokens": self.codec.encode_reference(clip)}
            prompt = self.codec.reference_conditioning(clip)
            self.codec._ref_cache.clear()  # by path, and without a bound
        return Voice(
            transcript.strip(),
            self._checkpoint.encoders,
            np.asarray(known["embedding"], np.float32),
            np.asarray(known["reference_tokens"], np.int32),
            prompt["prompt_token"][0].int().cpu().numpy(),
            prompt["prompt_feat"][0].cpu().numpy(),
            prompt["embedding"][0].cpu().numpy(),
        )

    def decode(self, voice: Voice, codes: Sequence[int], job: Job) -> Samples:
        with self._cancellable(job):
            return np.asarray(self.codec.decode(self._conditioning(voice), codes))

    def flow(self, voice: Voice, codes: Sequence[int], noise: Tensor, job: Job) -> Tensor:
        """kittenml draws noise even when it is given all that it needs, so the generator is put back."""
        tokens = torch.tensor([codes], device=self.device)
        assert noise.shape[1] == FRAMES_PER_TOKEN * (len(voice.prompt_tokens) + len(codes))
        with self._cancellable(job), torch.random.fork_rng(devices=[self.device] * (self.device.type == "cuda")):
            mel, _ = self.codec.s3gen.flow.inference(
                tokens,
                tokens.new_tensor([len(codes)]),
                **self._conditioning(voice),
                finalize=True,
                n_timesteps=vocoder.CFM_TIMESTEPS,
                noised_mels=noise[None],
                meanflow=True,
            )
        return torch.clone(mel[0])

    def pitch(self, mel: Tensor) -> Tensor:
        with torch.inference_mode():
            return torch.flatten(self._hift.f0_predictor(mel[None]))

    def vocode(self, mel: Tensor, source: Tensor, job: Job) -> Tensor:
        with self._cancellable(job):
            return torch.flatten(self._hift.decode(mel[None], source[None, None]))

    def _conditioning(self, voice: Voice) -> dict[str, Any]:
        def row(array: Any) -> Tensor:
            return torch.tensor(array, device=self.device)[None]

        given = {"prompt_token": voice.prompt_tokens, "prompt_token_len": len(voice.prompt_tokens)}
        given |= {"prompt_feat": voice.prompt_mel, "embedding": voice.x_vector}
        lengths = {} if self.codec.student else {"prompt_feat_len": None}
        return {name: row(array) for name, array in given.items()} | lengths
