"""One runtime of compare_peers.py, in a process of its own: peer_runtimes.py RUNTIME NETWORK VOICE THREADS

It prints a line once it has loaded, and then the times of each text that it reads from its input, as JSON. Only our own
runtimes import kitten-speech, so the others can run in another environment.
"""

import json
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

Speak = Callable[[str, bool], Iterable[Any]]  # from a text, and whether to stream, to pieces of audio


def ours(network: Path, voice: str, threads: int, audio_decode: str) -> Speak:
    from kitten_speech import Speaker

    [folder] = (each for each in network.parents if each.name in ("kokoro", "piper"))
    options: dict[str, Any] = {"audio_decode": audio_decode, "warm_voices": [voice], "threads": threads}
    speaker = Speaker(folder.name, weights=folder.parent, **options)
    return lambda text, stream: speaker.stream(text, voice=voice) if stream else [speaker.speak(text, voice=voice)]


def session(network: Path, threads: int) -> Any:
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(str(network), settings, ["CPUExecutionProvider"])


def styles(network: Path, voice: str) -> np.ndarray:
    return np.fromfile(network.parent.parent / f"voices/{voice}.bin", "<f4").reshape(-1, 1, 256)


def kokoro_onnx(network: Path, voice: str, threads: int) -> Speak:
    from kokoro_onnx import Kokoro

    with tempfile.NamedTemporaryFile(suffix=".npz") as voices:
        np.savez(voices.name, voice=styles(network, voice))
        kokoro = Kokoro.from_session(session(network, threads), voices.name)
    return lambda text, stream: [kokoro.create(text, "voice")]


def openvino(network: Path, voice: str, threads: int, precision: str) -> Speak:
    """Runs the network alone, on kokoro-onnx's tokens."""
    from kokoro_onnx.tokenizer import Tokenizer
    from openvino import Core

    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": precision}
    model, tokenizer, style = Core().compile_model(network, "CPU", settings), Tokenizer(), styles(network, voice)

    def speak(text: str, stream: bool) -> Iterable[Any]:
        ids = tokenizer.tokenize(tokenizer.phonemize(text))
        return [model({"input_ids": np.array([[0, *ids, 0]]), "style": style[len(ids)], "speed": np.ones(1, "f")})]

    return speak


def piper_tts(network: Path, voice: str, threads: int) -> Speak:
    from piper import PiperConfig, PiperVoice

    config = PiperConfig.from_dict(json.loads(Path(f"{network}.json").read_bytes()))
    piper = PiperVoice(session(network, threads), config)
    return lambda text, stream: piper.synthesize(text)


RUNTIMES: dict[str, Callable[[Path, str, int], Speak]] = {
    "ours": partial(ours, audio_decode="tuned"),
    "ours, reference": partial(ours, audio_decode="reference"),
    "kokoro-onnx": kokoro_onnx,
    "OpenVINO, bfloat16": partial(openvino, precision="bf16"),
    "piper-tts": piper_tts,
}


def main() -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    runtime, network, voice, threads = sys.argv[1:]
    speak = RUNTIMES[runtime](Path(network), voice, int(threads))
    print("{}", flush=True)
    for text, stream in map(json.loads, sys.stdin):
        start = time.perf_counter()
        arrivals = [time.perf_counter() - start for _ in speak(text, stream)]
        print(json.dumps({"first": arrivals[0], "last": arrivals[-1]}), flush=True)


if __name__ == "__main__":
    main()
