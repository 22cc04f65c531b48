"""Kyutai TTS's part of the qualification gate. A stream that runs alone must equal moshi's bit for bit."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kitten_speech.audio.snr import snr_db
from kitten_speech.core.job import Job
from kitten_speech.core.request import Request
from kitten_speech.engine.rng import Rng
from kitten_speech.models.family import ModelConfig
from kitten_speech.models.kyutai.batch import Batch, SharedBatch
from kitten_speech.models.kyutai.engine import KyutaiEngine
from kitten_speech.models.kyutai.published import DEFAULT_VOICE, VOICE_SUFFIX, KyutaiOptions
from kitten_speech.models.kyutai.stream import Stream
from kitten_speech.models.loaded import LoadedModel
from kitten_speech.verify import takes
from kitten_speech.verify.base import Evidence, ExactGate, Fixture, Trace
from kitten_speech.verify.checks import Check, identical, pcm_checks

SHARED_BATCH = "kyutai-tts-shared-batch"
LEAST_LOGITS_SNR_DB = 25  # bfloat16 has 48 dB at best, and each layer rounds again


class _Recorded(Stream):
    """Keeps its choices and its logits. With `forced`, it makes another stream's choices."""

    def __init__(self, model: Any, like: Stream, forced: "_Recorded | None") -> None:
        super().__init__(model, like.voices, like.conditions, like.temperature, like.rng)
        self.sampled: list[int] = []
        self.codes: list[Tensor] = []
        self.logits: list[Tensor] = []
        self._forced = forced

    def choose_text(self, sampled: int, logits: Tensor) -> int:
        self.sampled.append(self._forced.sampled[self.steps] if self._forced else sampled)
        self.logits.append(logits.float().cpu().clone())
        return super().choose_text(self.sampled[-1], logits)

    def correct_codes(self, codes: Tensor) -> None:
        if self._forced:
            codes.copy_(self._forced.codes[self.steps])
        super().correct_codes(codes)
        self.codes.append(codes.clone())


class KyutaiGate(ExactGate[KyutaiOptions]):
    reference_module = "kitten_speech.verify.kyutai.reference"
    reference_is_timed = True

    def reference_task(self, model: ModelConfig[KyutaiOptions], fixtures: Mapping[str, Fixture]) -> dict[str, Any]:
        return {"codebooks": model.options.codebooks, "voice": DEFAULT_VOICE + VOICE_SUFFIX, "fixtures": fixtures}

    @torch.no_grad()
    def probe(self, loaded: LoadedModel, request: Request, reference: Trace) -> Trace:
        engine = loaded.engine
        slots = loaded.options.chunks_at_once
        assert isinstance(engine, KyutaiEngine)
        alone, codes = _run(engine, request, 1, None)
        trace = {"codes": codes, "alone": np.concatenate(alone.frames)}
        if slots > 1:
            shared, _ = _run(engine, request, slots, alone)
            trace |= {"logits": torch.stack(alone.logits).numpy(), "shared_logits": torch.stack(shared.logits).numpy()}
            trace["shared"] = np.concatenate(shared.frames)
        return trace

    def compare_stages(self, fixture: str, evidence: Evidence) -> Iterator[Check]:
        ours, theirs = evidence.probe, evidence.reference
        yield Check(fixture, "chained", "codes", *identical(ours["codes"], theirs["codes"]))
        yield Check(fixture, "chained", "decoder", *identical(ours["alone"], theirs["joined"]))

    def compare(self, fixture: str, evidence: Evidence, options: KyutaiOptions) -> Iterator[Check]:
        if options.shared_batch == 1:
            yield from super().compare(fixture, evidence, options)
            return
        yield from self.compare_stages(fixture, evidence)
        ours = evidence.probe
        snr = snr_db(ours["shared_logits"], ours["logits"])
        detail = f"SNR {snr:.0f} dB; {LEAST_LOGITS_SNR_DB} is needed"
        yield Check(fixture, SHARED_BATCH, "logits, on the same tokens", snr >= LEAST_LOGITS_SNR_DB, detail)
        yield Check(fixture, SHARED_BATCH, "audio, from the same codes", *identical(ours["shared"], ours["alone"]))
        yield from pcm_checks(fixture, evidence.worker.pcm, evidence.worker.samples)

    def sampling_exception(self, options: KyutaiOptions) -> str | None:
        return None if options.shared_batch == 1 else SHARED_BATCH

    def exceptions(self, options: KyutaiOptions) -> dict[str, dict[str, Any]]:
        if options.shared_batch == 1:
            return {}
        scope = "torch's sums may depend on the size of a batch, so a seed may choose other tokens than moshi's."
        tolerances = takes.TOLERANCES | {"logits_snr_db": LEAST_LOGITS_SNR_DB}
        return {SHARED_BATCH: {"scope": scope, "tolerances": tolerances}}


def _run(engine: KyutaiEngine, request: Request, slots: int, forced: _Recorded | None) -> tuple[_Recorded, Any]:
    """Run a whole stream, and return it with the codes that were decoded."""
    plain = engine.new_stream(request, Rng(request.seed, engine.device), Job(), [request.voice])
    stream = _Recorded(engine.model, plain, forced)
    stream.add(request.input, request.voice)
    stream.text_has_ended = True
    batch = Batch(engine.model, stream) if slots == 1 else SharedBatch(engine.model, stream, slots)
    frames = []
    while stream.can_step:
        codes = batch.make_codes([stream])
        batch.decode([stream], codes)
        frames.append(codes[0, :, 0].cpu().numpy())
    batch.close()
    return stream, np.stack(frames[-stream.frames_decoded :])
