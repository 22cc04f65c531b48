"""Checks and times the CUDA-graph decode on a random language model of full size. Needs torch and transformers only.

Usage: python tools/check_graphs.py
`--device cpu --size tiny` rehearses everything but the capture.
"""

import argparse
import sys
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "src"))

import torch
from transformers import AutoModelForCausalLM, Qwen3Config

from kitten_speech.engines.kitten2.lm import dense, graphs
from kitten_speech.engines.kitten2.lm.prompt import Prompt
from kitten_speech.engines.kitten2.lm.static import StaticLM
from kitten_speech.engines.kitten2.standin.lm import SHAPES, SPEAKER_DIM, TOKEN_MAP, lm_config, lm_state
from kitten_speech.engines.rng import Rng
from kitten_speech.errors import LoadError
from kitten_speech.job import Job

STEPS = 200
SETTINGS = {"temperature": 0.8, "top_p": 0.8, "top_k": 50, "repetition_window": 50, "repetition_penalty": 1.1}
SETTINGS |= {"token_run_penalty": 1.3, "token_run_grace": 10}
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
    return Prompt("voice", torch.randn(1, SPEAKER_DIM), [*voice, *range(2000, 2100), IDS.speech_start_id], len(voice))


def transformers_tokens(model: Any, prompt: Prompt, budget: int) -> list[int]:
    sampling = {key: SETTINGS[key] for key in ("temperature", "top_p", "top_k", "repetition_penalty")}
    ids = torch.tensor([prompt.tokens], device=model.device)
    return list(model.generate(ids, do_sample=True, max_new_tokens=budget, **sampling)[0, ids.shape[1] :].tolist())


def ms_per_token(make: Callable[[int], list[int]]) -> float:
    """The prompt's time is taken off. Reading the tokens waits for the GPU."""
    times = []
    for budget in (1, 1, STEPS):
        start = time.perf_counter()
        count = len(make(budget))
        times.append(time.perf_counter() - start)
    return 1000 * (times[2] - times[1]) / (count - 1)


def logits_for(lm: StaticLM, prompt: Prompt, tokens: list[int]) -> torch.Tensor:
    return graphs.forced_logits(lm, prompt, SETTINGS, tokens)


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

    def sample(lm: StaticLM, budget: int = STEPS) -> list[int]:
        return list(lm.generate(prompt, SETTINGS, budget, Rng(7, arguments.device).device, Job()))

    plain = StaticLM(ours, IDS, 2048)
    expected = sample(plain)
    logits = logits_for(plain, prompt, expected)
    print(torch.cuda.get_device_name() if arguments.device == "cuda" else "CPU", "with torch", torch.__version__)
    eager_ms = ms_per_token(lambda budget: transformers_tokens(model, prompt, budget))
    print(f"transformers' generate: {eager_ms:.2f} ms per token")
    print(f"uncaptured: {ms_per_token(lambda budget: sample(plain, budget)):.2f} ms per token")

    # The measure of rounding noise: how far the uncaptured step is from the same step in float32.
    exact = logits_for(
        StaticLM(dense.share_weights(build(arguments.size, arguments.device).float()), IDS, 2048), prompt, expected
    )
    noise, passed = float((logits - exact).square().mean().sqrt()), True
    for backend in ("cudagraphs", "inductor") if arguments.device == "cuda" else ():
        lm, start = StaticLM(ours, IDS, 2048), time.perf_counter()
        lm.sampler.reset(SETTINGS, [])
        try:
            graphs.capture(lm, backend)
        except LoadError as error:
            print(f"{backend}: FAILED: {error}")
            passed = False
            continue
        seconds, tokens = time.perf_counter() - start, sample(lm)
        same = next(
            (n for n, pair in enumerate(zip(tokens, expected, strict=False)) if pair[0] != pair[1]), len(tokens)
        )
        distance = float((logits_for(lm, prompt, expected) - exact).square().mean().sqrt())
        # cudagraphs replays the same kernels, so its tokens must be the same. inductor's fused ones round differently.
        good = tokens == sample(lm) and distance <= 2 * noise and (backend == "inductor" or tokens == expected)
        agreed = graphs.audit_sampler(lm, prompt, SETTINGS, Rng(0, arguments.device).device, 100)
        good &= agreed.count(False) <= 1
        passed &= good
        speed = ms_per_token(lambda budget, lm=lm: sample(lm, budget))  # type: ignore[misc]
        print(f"{backend}: {speed:.2f} ms per token, captured in {seconds:.0f} s: {'ok' if good else 'FAILED'}")
        print(f"  {same} of {len(expected)} as uncaptured; logits {distance:.1e} from float32 (uncaptured {noise:.1e})")
        print(f"  {sum(agreed)} of {len(agreed)} sampled tokens are those of a plain sampler")
    if arguments.device == "cpu":
        print(f"logits {noise:.1e} from float32. No graph was captured: that needs a GPU.")
    return passed


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
