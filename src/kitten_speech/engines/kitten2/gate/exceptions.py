"""The named exceptions: the only ways in which a worker may differ from the reference's bits, and by how much."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from kitten_speech import checks
from kitten_speech.engines.kitten2.options import Kitten2Options
from kitten_speech.engines.kitten2.published import SAMPLE_RATE
from kitten_speech.engines.proofs import Evidence, Trace

LOGIT_FACTOR = {"ternary": 1, "graphs": 2}  # graphs is bfloat16 too, so it errs as much as the reference does
CLOSE_CALLS = 1  # in 100 steps: a compiled sampler rounds differently
MIN_SNR_DB = 50
EXTRA_SILENCE_S, FREE_SILENCE_S = 0.5, 1.0
TUNED, STREAM = "kitten-tts-2-tuned-audio", "kitten-tts-2-windowed-stream"

Verdict = tuple[str, bool | None, str]


def decode_name(options: Kitten2Options) -> str:
    return f"kitten-tts-2-{options.lm_decode}-decode"


def declared(options: Kitten2Options) -> dict[str, dict[str, Any]]:
    """Those that `options` need, with their scopes and tolerances."""
    shape = {"length_ratio": checks.LENGTH_RATIO, "extra_silence_s": EXTRA_SILENCE_S, "free_silence_s": FREE_SILENCE_S}
    found: dict[str, dict[str, Any]] = {}
    if options.lm_decode != "eager":
        found[decode_name(options)] = {
            "scope": "the language model's logits, and so the sampled tokens and their audio",
            "tolerances": shape
            | {
                "logit_distance_factor": LOGIT_FACTOR[options.lm_decode],
                "stray_tokens": 0,
                "sampler_close_calls": CLOSE_CALLS,
            },
        }
    if options.audio_decode == "tuned":
        found[TUNED] = {
            "scope": "the flow's mel and the vocoder's waveform; the pitch and the source signal stay bitwise",
            "tolerances": shape | {"min_snr_db": MIN_SNR_DB},
        }
    if options.streams_in_windows:
        found[STREAM] = {
            "scope": "the audio of streamed requests, where grow's first windows get only the end of the voice's "
            "prompt; their tokens and sample counts stay bitwise",
            "tolerances": {"asr": "as in asr_check.py", "mel_distance": "reported"},
        }
    return found


def decode(evidence: Evidence, options: Kitten2Options) -> Iterator[Verdict]:
    theirs, ours = evidence.reference, evidence.probe
    chunks = range(len(theirs["chunks"]))
    yield strays(theirs, options)  # first: a stray token that the reference did pick spoils the logits after it
    for index in chunks:
        if f"logits.{index}" not in ours:
            if f"eager.{index}" in ours:
                yield f"logits, chunk {index}", None, "past graph_tokens, so eager"
            else:
                yield f"logits, chunk {index}", False, "missing"
            continue
        near, far = (checks.rms_distance(side[f"logits.{index}"], theirs[f"exact.{index}"]) for side in (ours, theirs))
        passed = near <= LOGIT_FACTOR[options.lm_decode] * far
        yield f"logits, chunk {index}", passed, f"{near:.2e} RMS from float32; the reference is {far:.2e}"
        agreed = ours[f"sampler.{index}"]
        detail = f"{agreed.sum()} of {len(agreed)} sampled tokens are those of a plain sampler"
        yield f"sampler, chunk {index}", (~agreed).sum() <= CLOSE_CALLS, detail
    wanted = np.concatenate([theirs[f"codes.{index}"] for index in chunks])
    same = np.cumprod([a == b for a, b in zip(np.concatenate(evidence.worker.tokens), wanted, strict=False)]).sum()
    yield "tokens that match", None, f"the first {int(same)} of {len(wanted)}"


def strays(reference: Trace, options: Kitten2Options) -> Verdict:
    """The fast decodes score only the speech rows, which is exact while the reference's filters leave nothing else."""
    name, chunks = "tokens outside the speech rows", range(len(reference["chunks"]))
    counts = np.concatenate([reference[f"strays.{index}"] for index in chunks])
    found = f"{counts.sum()} in {len(counts)} steps"
    if not counts.any():
        return name, True, found
    chances = np.concatenate([reference[f"stray_chances.{index}"] for index in chunks])
    detail = (
        f"{found}, first at step {np.argmax(counts > 0)}. The probability that kittenml picks one is "
        f"{1 - np.prod(1 - chances):.2g} over this fixture, and at most {chances.max():.2g} in a step. "
        f"lm_decode {options.lm_decode} never picks one, so it would sample differently that often. "
        "To get a marker, qualify with --lm-decode eager. To accept the difference, remove `qualification` from the "
        "tool's entry, and if only one preset fails, remove that from its `presets`."
    )
    return name, False, detail


def tuned(evidence: Evidence) -> Iterator[Verdict]:
    for index in range(len(evidence.reference["chunks"])):
        for key, label in ((f"mel.{index}", "mel"), (f"vocoded.{index}", "waveform")):
            if key in evidence.reference:
                snr = checks.snr_db(evidence.probe.get(key, ()), evidence.reference[key])
                yield f"{label}, chunk {index}", snr >= MIN_SNR_DB, f"{snr:.1f} dB SNR"


def shape(evidence: Evidence) -> Iterator[Verdict]:
    ours, theirs = evidence.worker.samples, evidence.reference["joined"]
    yield "length", *checks.similar_length(len(ours), len(theirs))
    silence, usual = (checks.longest_silence_s(samples, SAMPLE_RATE) for samples in (ours, theirs))
    passed = silence <= max(usual + EXTRA_SILENCE_S, FREE_SILENCE_S)
    yield "longest silence", passed, f"{silence:.2f} s; the reference has {usual:.2f} s"


def stream(evidence: Evidence) -> Iterator[Verdict]:
    streamed, whole = evidence.streamed, evidence.worker
    assert streamed is not None
    yield "tokens", *checks.identical(np.concatenate(streamed.tokens), np.concatenate(whole.tokens))
    yield "sample counts", *checks.identical(streamed.sample_counts, whole.sample_counts)
    distance = checks.mel_distance_db(streamed.samples, whole.samples, SAMPLE_RATE)
    yield "mel distance", None, f"{distance:.2f} dB from the unstreamed audio"
