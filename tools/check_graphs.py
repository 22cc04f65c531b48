"""Checks and times the CUDA-graph decode on a random language model of full size. Needs torch and transformers only.

Usage: python tools/check_graphs.py
`--device cpu --size tiny` rehearses everything but the capture.
"""

import argparse
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "src"))

import torch
from transformers import AutoModelForCausalLM, Qwen3Config

from kitten_speech.core.job import Job
from kitten_speech.engine.rng import Rng
from kitten_speech.errors import LoadError
from kitten_speech.models.kitten2.lm import dense, graphs
from kitten_speech.models.kitten2.lm.load_check import SETTINGS
from kitten_speech.models.kitten2.lm.prompt import Prompt
from kitten_speech.models.kitten2.lm.static import StaticLM
from kitten_speech.verify.kitten2.standin.lm import SHAPES, SPEAKER_DIM, TOKEN_MAP, lm_config, lm_state

STEPS = 200
AUDITED_STEPS = 100
BACKENDS = ("cudagraphs", "inductor")
CAPACITY = 2048  # positions, as graph_tokens has by default
IDS = SimpleNamespace(**TOKEN_MAP, audio_id_end=TOKEN_MAP["audio_id_base"] + TOKEN_MAP["num_audio_tokens"])


def build(size: str, device: str) -> Any:
    torch.manual_seed(0)
    with torch.device(device):
        config = Qwen3Config.from_dict(lm_config(SHAPES[size]))
        model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
        width = config.hidden_size
        model.spk_proj = torch.nn.Sequential(torch.nn.Linear(SPEAKER_DIM, width), torch.nn.LayerNorm(width)).bfloat16()
        model.load_state_dict(lm_state(SHAPES[size]), strict=False)
    return model.eval()


def example_prompt() -> Prompt:
    voice = [*range(1000, 1100), *range(IDS.audio_id_base, IDS.audio_id_base + 100)]
    speaker = torch.randn(1, SPEAKER_DIM).numpy()
    return Prompt("voice", speaker, [*voice, *range(2000, 2100), IDS.speech_start_id], len(voice))


def transformers_tokens(model: Any, prompt: Prompt, budget: int) -> list[int]:
    sampling = {key: SETTINGS[key] for key in ("temperature", "top_p", "top_k", "repetition_penalty")}
    ids = torch.tensor([prompt.tokens], device=model.device)
    return list(model.generate(ids, do_sample=True, max_new_tokens=budget, **sampling)[0, ids.shape[1] :].tolist())


def ms_per_token(make: Callable[[int], list[int]]) -> float:
    """`make` returns at most so many tokens, and so waits for the GPU. The prompt's time does not count."""
    make(1)  # the warm-up
    start = time.perf_counter()
    make(1)
    first_token_s = time.perf_counter() - start

    start = time.perf_counter()
    count = len(make(STEPS))
    all_tokens_s = time.perf_counter() - start
    return 1000 * (all_tokens_s - first_token_s) / (count - 1)


def sample(lm: StaticLM, prompt: Prompt, budget: int = STEPS) -> list[int]:
    """The tokens of one fixed seed."""
    generator = Rng(7, lm.position.device.type).device
    return list(lm.generate(prompt, SETTINGS, budget, generator, Job()))


def float32_logits(size: str, device: str, prompt: Prompt, tokens: list[int]) -> torch.Tensor:
    """The logits before each of `tokens`, from the same weights in float32."""
    model = dense.share_weights(build(size, device).float())
    return graphs.forced_logits(StaticLM(model, IDS, CAPACITY), prompt, SETTINGS, tokens)


def rms_distance(logits: torch.Tensor, exact: torch.Tensor) -> float:
    return float((logits - exact).square().mean().sqrt())


def common_prefix_length(tokens: list[int], expected: list[int]) -> int:
    for index, (token, expected_token) in enumerate(zip(tokens, expected, strict=False)):
        if token != expected_token:
            return index
    return min(len(tokens), len(expected))


@dataclass(frozen=True)
class Uncaptured:
    """What the step gives without a graph."""

    tokens: list[int]
    exact_logits: torch.Tensor  # before each of those, in float32
    distance: float  # of its own logits from those, which is the measure of rounding noise


def check_backend(backend: str, lm: StaticLM, prompt: Prompt, uncaptured: Uncaptured) -> bool:
    """Capture `lm`, print how it compares, and return whether it passed."""
    start = time.perf_counter()
    lm.sampler.reset(SETTINGS, [])
    try:
        graphs.capture(lm, backend)
    except LoadError as error:
        print(f"{backend}: FAILED: {error}")
        return False
    capture_s = time.perf_counter() - start

    tokens = sample(lm, prompt)
    distance = rms_distance(graphs.forced_logits(lm, prompt, SETTINGS, uncaptured.tokens), uncaptured.exact_logits)
    seed_repeats = tokens == sample(lm, prompt)
    agreed = graphs.audit_sampler(lm, prompt, SETTINGS, Rng(0, "cuda").device, AUDITED_STEPS)
    passed = seed_repeats and distance <= 2 * uncaptured.distance and agreed.count(False) <= 1
    if backend == "cudagraphs":  # it replays the same kernels, whereas inductor's fused ones round differently
        passed = passed and tokens == uncaptured.tokens

    speed = ms_per_token(partial(sample, lm, prompt))
    print(f"{backend}: {speed:.2f} ms per token, captured in {capture_s:.0f} s: {'ok' if passed else 'FAILED'}")
    print(
        f"  {common_prefix_length(tokens, uncaptured.tokens)} of {len(uncaptured.tokens)} as uncaptured; "
        f"logits {distance:.1e} from float32 (uncaptured {uncaptured.distance:.1e})"
    )
    print(f"  {sum(agreed)} of {len(agreed)} sampled tokens are those of a plain sampler")
    return passed


@torch.no_grad()
def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--size", choices=list(SHAPES), default="full")
    arguments = parser.parse_args()
    if arguments.device == "cuda" and not torch.cuda.is_available():
        parser.error("torch finds no GPU")
    model = build(arguments.size, arguments.device)
    ours = dense.share_weights(model)
    prompt = example_prompt()

    plain = StaticLM(ours, IDS, CAPACITY)
    tokens = sample(plain, prompt)
    logits = graphs.forced_logits(plain, prompt, SETTINGS, tokens)
    print(torch.cuda.get_device_name() if arguments.device == "cuda" else "CPU", "with torch", torch.__version__)
    print(f"transformers' generate: {ms_per_token(partial(transformers_tokens, model, prompt)):.2f} ms per token")
    print(f"uncaptured: {ms_per_token(partial(sample, plain, prompt)):.2f} ms per token")

    exact_logits = float32_logits(arguments.size, arguments.device, prompt, tokens)
    uncaptured = Uncaptured(tokens, exact_logits, rms_distance(logits, exact_logits))
    if arguments.device == "cpu":
        print(f"logits {uncaptured.distance:.1e} from float32. No graph was captured: that needs a GPU.")
        return True
    results = [check_backend(backend, StaticLM(ours, IDS, CAPACITY), prompt, uncaptured) for backend in BACKENDS]
    return all(results)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
