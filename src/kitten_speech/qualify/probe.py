"""Loads the engine as the worker does, and runs each stage on the reference's inputs, which places a fault.

Reads its task as JSON on stdin, and writes FIXTURE.npz and runtime.json.
"""

import importlib.metadata
import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch

from kitten_speech.engines.kitten2.checkpoint import Checkpoint
from kitten_speech.engines.kitten2.codec import base
from kitten_speech.engines.kitten2.device import processor_name
from kitten_speech.engines.kitten2.engine import Kitten2
from kitten_speech.engines.kitten2.lm.decode import Prompt
from kitten_speech.engines.kitten2.lm.graphs import audit_sampler
from kitten_speech.job import Job
from kitten_speech.models.voice import Voice
from kitten_speech.options import Options
from kitten_speech.pipeline import Utterance
from kitten_speech.request import Request
from kitten_speech.text.passage import Passage
from kitten_speech.text.reference import kittenml_text
from kitten_speech.text.script import Script

AUDITED_STEPS = 100
Trace = Mapping[str, Any]


class Spy:
    """Stands in for a function, and keeps its last result."""

    def __init__(self, function: Any) -> None:
        self._function, self.result = function, None

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        self.result = self._function(*arguments, **keywords)
        return self.result


def passages(engine: Kitten2, request: Request, text: str) -> list[Passage]:
    options, language = engine.options.model_copy(update={"text": text}), engine.capabilities.voices[request.voice]
    script = Script(request.input, language, options, True, engine.split, Job())
    return [item for step in script for item in step if isinstance(item, Passage)]


def probe(engine: Kitten2, request: Request, reference: Trace) -> dict[str, Any]:
    with patch.object(kittenml_text(), "normalize_text", Spy(kittenml_text().normalize_text)) as normalizer:
        chunks = passages(engine, request, "reference")
    trace: dict[str, Any] = {"spoken": normalizer.result, "chunks": [chunk.text for chunk in chunks]}
    trace["clean_chunks"] = [chunk.text for chunk in passages(engine, request, "clean")]
    voice = engine.voices.built_in(request.voice, Job())
    for index, passage in enumerate(chunks[: len(reference["chunks"])]):
        theirs = {key.split(".")[0]: reference[key] for key in reference if key.endswith(f".{index}")}
        prompt = engine.prompts.prompt(voice, passage, lasting=request.voice)
        ours = {
            "prompt": prompt.tokens,
            **language_model(engine, prompt, request.preset, engine.prompts.budget(passage), theirs),
        }
        ours |= decoder(engine, voice, theirs) if len(theirs["codes"]) else {}
        trace |= {f"{key}.{index}": value for key, value in ours.items()}
    return trace


def language_model(engine: Kitten2, prompt: Prompt, preset: str, budget: int, theirs: Trace) -> dict[str, Any]:
    if engine.decoder is None:
        assert engine.eager is not None
        head = engine.eager.kitten.model.lm_head
        with patch.object(head, "forward", Spy(head.forward)) as spy:
            list(engine.tokens(prompt, preset, 1, Job()))
        return {"prefill": torch.as_tensor(spy.result)[0, -1].float().cpu().numpy()}
    tokens = theirs["tokens"].tolist()
    if engine.options.lm_decode == "graphs" and not engine.decoder.fits(prompt, budget):
        return {"eager": True}
    engine.decoder.reserve(prompt, len(tokens))
    engine.decoder.prefill(prompt, Job())
    engine.decoder.sampler.reset(engine.prompts.settings(preset), prompt.tokens)
    logits = []
    for token in tokens:
        logits.append(engine.decoder.logits.clone())
        engine.decoder.force(token)
    torch.manual_seed(0)
    settings, token_map = engine.prompts.settings(preset), engine.prompts.token_map
    agreed = audit_sampler(engine.decoder, prompt, settings, token_map, min(len(tokens), AUDITED_STEPS))
    return {"logits": torch.stack(logits).cpu().numpy(), "sampler": agreed}


def decoder(engine: Kitten2, voice: Voice, theirs: Trace) -> dict[str, Any]:
    codec: Any = engine.codec
    codes = theirs["codes"].tolist()
    torch.set_rng_state(torch.tensor(theirs["cpu_random"]))
    if "cuda_random" in theirs:
        torch.cuda.set_rng_state(torch.tensor(theirs["cuda_random"]))
    if engine.options.audio_decode == "reference":
        with patch.object(codec.codec.s3gen, "flow_inference", Spy(codec.codec.s3gen.flow_inference)) as spy:
            wave = codec.decode(voice, codes, Job())
        return {"mel": torch.as_tensor(spy.result)[0].cpu().numpy(), "wave": wave}
    codes, mel = base.closed(codes), torch.tensor(theirs["mel"])
    ours = {"mel": codec.flow(voice, codes, base.flow_noise(voice, len(codes), codec.device), Job())}
    ours["source"], _ = base.source(codec.pitch(mel), *base.source_noise(mel.shape[1], codec.device), codec.mixer)
    ours["vocoded"] = codec.vocode(mel, torch.tensor(theirs["source"]), Job())
    return {name: tensor.numpy() for name, tensor in ours.items()}


def runtime(checkpoint: Checkpoint) -> dict[str, Any]:
    """What a baseline's bits depend on."""
    device, options = checkpoint.device(), checkpoint.options
    facts: dict[str, Any] = {name: importlib.metadata.version(name) for name in ("torch", "transformers", "kittenml")}
    facts |= {"cuda": torch.version.cuda, "device": processor_name(device), "pins": checkpoint.pins.sha256}
    if device == "cpu":
        return facts | {"threads": options.threads}
    return facts | {"graph_backend": options.graph_backend, "graph_tokens": options.graph_tokens}


def main() -> None:
    task = json.load(sys.stdin)
    checkpoint = Checkpoint.open(Path(task["weights"]), Options.parse(task["options"]))
    engine, out = Kitten2(checkpoint), Path(task["out"])
    (out / "runtime.json").write_text(json.dumps(runtime(checkpoint)))
    for index, (name, fixture) in enumerate(task["fixtures"].items()):
        print(f"stages: {name}", file=sys.stderr, flush=True)
        request = engine.capabilities.check(Request.parse(fixture))
        with np.load(Path(task["reference"]) / f"{name}.npz") as reference:
            trace = probe(engine, request, reference)
        if index == 0:  # for the check of one process against another
            trace["joined"] = Utterance(engine, request, Job()).collect().samples
        np.savez(out / f"{name}.npz", **trace)


if __name__ == "__main__":
    main()
