"""The ternary decode's captured step: its bits in and out of a graph and in any batch, its time and its memory."""

import time
from functools import partial

import torch
from torch import Tensor

from gpu_checks.findings import Findings, Setup
from gpu_checks.measuring import median_ms, same_bits
from gpu_checks.random_lm import IDS, random_model, random_prompt
from kitten_speech.core.job import never_cancelled
from kitten_speech.engine.rng import Rng
from kitten_speech.models.kitten2.cuda import audit
from kitten_speech.models.kitten2.cuda.compiler import prepare_compiler
from kitten_speech.models.kitten2.cuda.kernels.sample import audio_rows
from kitten_speech.models.kitten2.cuda.lm import STEPS_PER_READ, CudaLM, CudaSequence
from kitten_speech.models.kitten2.cuda.step import Step
from kitten_speech.models.kitten2.lm import load_check
from kitten_speech.models.kitten2.lm.load_check import MIN_SNR_DB
from kitten_speech.verify.kitten2.standin.lm import SHAPES

BATCH_SIZES = (2, 16, 17, 32)  # the linear layers take 16 tokens at a time
TIMED_BATCH_SIZES = (1, 8, 32)
REHEARSED_BATCH_SIZES = (3,)
TIMED_PROMPT = 300


@torch.inference_mode()
def check(setup: Setup, findings: Findings) -> None:
    prepare_compiler()
    lm = CudaLM(random_model(SHAPES[setup.size], setup.device), IDS)
    torch.cuda.empty_cache()
    findings.note("weights_bytes", torch.cuda.memory_allocated())
    start = time.perf_counter()
    audit.check(lm)
    findings.note("check_at_load_s", time.perf_counter() - start)
    check_logits(lm, findings)
    check_capture(lm, findings)
    check_batches(lm, REHEARSED_BATCH_SIZES if setup.is_rehearsal else BATCH_SIZES, findings)
    time_steps(lm, setup, findings)


def check_logits(lm: CudaLM, findings: Findings) -> None:
    prompt = random_prompt(125)
    tokens = load_check.check_tokens(IDS)
    logits = audit.forced_logits(lm, prompt, load_check.SETTINGS, tokens)
    snr = load_check.snr_db(logits, load_check.plain_logits(lm.model, lm.head, prompt, tokens))
    findings.expect(snr >= MIN_SNR_DB, f"the logits are within {MIN_SNR_DB} dB of plain torch's ({snr:.0f} dB)")


def check_capture(lm: CudaLM, findings: Findings) -> None:
    captured, uncaptured = _start(lm, 0), _start(lm, 0)
    noise = _noise(lm, 0)
    [rows] = lm.advance([captured], noise[None])

    uncaptured.cache.reserve(uncaptured.position + len(noise))
    step = Step(lm.model, lm.head, audio_rows(IDS, lm.device), [uncaptured.state])
    uncaptured_rows = []
    for step_noise in noise:
        step.noise.copy_(step_noise)
        step()
        uncaptured_rows.append(int(step.chosen))
    same = rows == uncaptured_rows and same_bits(captured.state.logits, step.state.logits)
    findings.expect(same, "a graph's tokens and logits have the bits of the uncaptured step")


def check_batches(lm: CudaLM, sizes: tuple[int, ...], findings: Findings) -> None:
    def run(numbers: list[int]) -> tuple[list[list[int]], Tensor]:
        sequences = [_start(lm, number) for number in numbers]
        rows = lm.advance(sequences, torch.stack([_noise(lm, number) for number in numbers]))
        return rows, torch.cat([sequence.state.logits for sequence in sequences])

    rows_alone, logits_alone = [], []
    for number in range(max(sizes)):
        rows, logits = run([number])
        rows_alone += rows
        logits_alone.append(logits)
    for size in sizes:
        numbers = list(reversed(range(size)))
        rows, logits = run(numbers)
        same_rows = rows == [rows_alone[number] for number in numbers]
        same_logits = same_bits(logits, torch.cat([logits_alone[number] for number in numbers]))
        claim = f"each of {size} sequences in one step gets the bits that it gets alone"
        findings.expect(same_rows and same_logits, claim)


def time_steps(lm: CudaLM, setup: Setup, findings: Findings) -> None:
    prompt = random_prompt(TIMED_PROMPT)

    def start() -> CudaSequence:
        return lm.start(prompt, load_check.SETTINGS, 1000, Rng(0, lm.device.type), never_cancelled)

    findings.note(f"ms_for_a_prompt_of_{len(prompt.suffix)}", median_ms(start, setup))
    for size in REHEARSED_BATCH_SIZES if setup.is_rehearsal else TIMED_BATCH_SIZES:
        sequences = [start() for _ in range(size)]
        ms = median_ms(partial(lm.step, sequences), setup)
        findings.note(f"ms_per_step_of_{size}", ms / STEPS_PER_READ)


def _start(lm: CudaLM, number: int) -> CudaSequence:
    """Their lengths differ, and some cross into a new page during their steps."""
    prompt = random_prompt(60 + 3 * number, voice=number)
    return lm.start(prompt, load_check.SETTINGS, 1000, Rng(0, lm.device.type), never_cancelled)


def _noise(lm: CudaLM, number: int) -> Tensor:
    generator = torch.Generator(lm.device).manual_seed(number)
    return torch.empty(STEPS_PER_READ, len(lm.head), device=lm.device).exponential_(generator=generator)
