"""Each Triton kernel against plain torch, and the linear layer against the C kernel, on a GPU or interpreted."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from gpu_checks import interpreter, plain
from gpu_checks.findings import Findings, Setup
from gpu_checks.measuring import same_bits, worst_row_snr_db
from gpu_checks.random_lm import IDS, random_codes, random_model
from kitten_speech.errors import LoadError
from kitten_speech.kernels import native
from kitten_speech.models.kitten2.codec.base import SILENCE_TOKEN
from kitten_speech.models.kitten2.cuda import weights
from kitten_speech.models.kitten2.cuda.compiler import prepare_compiler
from kitten_speech.models.kitten2.cuda.forward import Model
from kitten_speech.models.kitten2.cuda.kernels import attention, head, linear, quantize, sample
from kitten_speech.models.kitten2.cuda.kernels.quantize import Quantized
from kitten_speech.models.kitten2.cuda.pages import HEAD_SIZE, PagedCache, new_pages
from kitten_speech.models.kitten2.lm import load_check
from kitten_speech.models.kitten2.lm.dense import new_cache
from kitten_speech.models.kitten2.lm.kernel import KernelOps
from kitten_speech.models.kitten2.lm.sampler import Settings
from kitten_speech.models.kitten2.lm.tensor_sampler import TensorSampler
from kitten_speech.models.kitten2.weights.tensors import to_array
from kitten_speech.verify.kitten2.standin.lm import SHAPES, Shape

OUTLIER = 4e6
ROUNDED_SNR_DB = 55  # for a result that is rounded to the next layer's integers, which costs about 65 dB
FLOAT_SNR_DB = 100
INTERPRETED_SHAPE = Shape(hidden=384, mlp=1280, layers=2, heads=2, kv_heads=1)  # no width is a power of two
PROMPT_LENGTHS = {"cuda": (1, 5, 63, 64, 130, 700), "cpu": (1, 5, 66)}  # a page has 64 positions
SAMPLER_STEPS = 12
SAMPLER_CASES: list[Settings] = [
    load_check.SETTINGS | changes
    for changes in (
        {},
        {"top_k": 0, "top_p": 1.0, "temperature": 2.0},
        {"top_k": 1, "token_run_grace": 2},
        {"top_k": 0, "top_p": 0.3, "repetition_window": 3, "repetition_penalty": 2.0},
        {"top_k": 200, "top_p": 1.0, "min_p": 0.4, "repetition_window": 0, "repetition_penalty": 2.0},
        {"temperature": 0.01, "token_run_grace": 0},
    )
]


@torch.inference_mode()
def check(setup: Setup, findings: Findings) -> None:
    if setup.on_gpu:
        prepare_compiler()
    else:
        interpreter.skip_needless_work()
    shape = replace(SHAPES["full"], layers=2) if setup.on_gpu and not setup.is_rehearsal else INTERPRETED_SHAPE
    model = random_model(shape, setup.device)
    for each in (check_linear, check_norm, check_swiglu, check_attention, check_head, check_sampler):
        each(model, findings)


def activations(tokens: int, width: int) -> Tensor:
    """Every third token has outliers, as the published model's first position has."""
    x = torch.randn(tokens, width)
    x[::3, [7, width - 1]] = torch.tensor([OUTLIER, -OUTLIER / 3])
    return x


def check_linear(model: Model, findings: Findings) -> None:
    device = model.ops.device
    layer = model.layers[0]
    c_kernel = _c_kernel(model)
    findings.note("c_kernel", "compared" if c_kernel else "not built")
    for tokens, like in zip((1, 17, 5, 32), (layer.qkv, layer.out, layer.gate_up, layer.down), strict=True):
        rows, columns = weights.matrix_shape(like)
        if device.type == "cpu":
            rows = 128  # the interpreter is slow
        codes, scales = random_codes(rows, columns, "cpu")
        trits = _base_3(codes)
        matrix = weights.repack(trits.to(device), scales.to(device))
        x = activations(tokens, columns)
        if tokens > 4:  # the cases that rounding treats apart
            x[1, :200] = 0
            x[2] *= 1e-33
            x[4, 130] = torch.nan

        inputs = Quantized.empty(tokens, columns, device)
        out = torch.empty(tokens, rows, device=device)
        quantize.quantize(x.to(device), None, 0, inputs)
        linear.linear(inputs, matrix, out)
        expected = plain.linear(plain.quantize(x), weights.pack(codes, scales))
        case = f"linear of {tokens} x {columns} to {rows}"
        findings.expect(same_bits(out, expected), f"{case} has the bits of plain torch's integer arithmetic")
        if c_kernel:
            theirs = torch.from_numpy(c_kernel.linear(x.numpy(), c_kernel.pack([(trits.numpy(), to_array(scales))])))
            findings.expect(same_bits(out, theirs), f"{case} has the C kernel's bits")
        residual = torch.randn(tokens, rows)
        out = residual.to(device, copy=True)
        linear.linear(inputs, matrix, out, add=True)
        findings.expect(same_bits(out, residual + expected), f"{case} adds to the residual")


def _c_kernel(model: Model) -> KernelOps | None:
    try:
        return KernelOps(model.config, native.Runtime(native.choose_isa(), threads=1, spin_ns=0))
    except LoadError:
        return None


def _base_3(codes: Tensor) -> Tensor:
    """kittenml's packing: five codes in a byte."""
    digits = functional.pad(codes.flatten(), (0, -codes.numel() % 5)).view(-1, 5)
    return (digits * torch.tensor([1, 3, 9, 27, 81], dtype=torch.uint8)).sum(1, dtype=torch.uint8)


def check_norm(model: Model, findings: Findings) -> None:
    gain = model.layers[0].mlp_gain
    x = activations(5, len(gain)).to(gain.device)
    out = Quantized.empty(5, len(gain), x.device)
    quantize.quantize(x, gain, model.config.rms_norm_eps, out)
    _expect_close(findings, "the norm", plain.dequantize(out), model.ops.norm(x, gain), ROUNDED_SNR_DB)


def check_swiglu(model: Model, findings: Findings) -> None:
    _, width = weights.matrix_shape(model.layers[0].down)
    gate_up = activations(5, 2 * width).to(model.ops.device)
    gate_up[1, 9] = -OUTLIER  # whose exponential overflows
    out = Quantized.empty(5, width, gate_up.device)
    quantize.quantize_swiglu(gate_up, out)
    _expect_close(findings, "SwiGLU", plain.dequantize(out), model.ops.swiglu(gate_up), ROUNDED_SNR_DB)


def check_attention(model: Model, findings: Findings) -> None:
    """Prompts of several lengths, and then one step that all of them share."""
    device = model.ops.device
    layer = model.layers[1]
    width, _ = weights.matrix_shape(layer.qkv)
    caches, last_tokens, expected_last = [], [], []
    lengths = PROMPT_LENGTHS[device.type]
    for length in lengths:
        qkv = torch.randn(length + 1, width)
        qkv[0, 3] = OUTLIER  # in a query
        qkv[length // 2, width // 2 + 5] = OUTLIER  # in a key
        if length == lengths[1]:
            qkv[0, -1] = OUTLIER  # in a value
        qkv = qkv.to(device)
        positions = torch.arange(length + 1, device=device)
        expected = model.ops.attend(qkv, layer, new_cache(model, length + 1), positions, *model.rotation(positions))

        cache = PagedCache(new_pages(model.config, length + 1, device).fill_(0xFF))  # as scales, these are NaN
        ours = _attend(model, qkv[:-1], positions[:-1], cache.table)
        _expect_close(findings, f"attention over a prompt of {length}", ours, expected[:-1], ROUNDED_SNR_DB)
        caches.append(cache)
        last_tokens.append(qkv[-1])
        expected_last.append(expected[-1])
    positions = torch.tensor(lengths, device=device)
    tables = torch.cat([cache.table for cache in caches])
    ours = _attend(model, torch.stack(last_tokens), positions, tables)
    _expect_close(findings, "attention in a step of ragged lengths", ours, torch.stack(expected_last), ROUNDED_SNR_DB)


def _attend(model: Model, qkv: Tensor, positions: Tensor, tables: Tensor) -> Tensor:
    out = Quantized.empty(len(qkv), model.config.num_attention_heads * HEAD_SIZE, qkv.device)
    places = attention.Places(positions, *model.rotation(positions), tables)
    attention.attend(qkv, model.layers[1], places, model.config, out)
    return plain.dequantize(out)


def check_head(model: Model, findings: Findings) -> None:
    device = model.ops.device
    rows = model.embedding_rows(list(range(203)))
    hidden = activations(3, rows.shape[1]).to(device)
    out = torch.empty(3, len(rows), device=device)
    head.score(hidden, model.final_gain, model.config.rms_norm_eps, rows, out)
    _expect_close(findings, "the head", out, model.logits(hidden, rows), FLOAT_SNR_DB)


def check_sampler(model: Model, findings: Findings) -> None:
    """The logits hardly change from step to step, so that it is the penalties that move the choice."""
    device = model.ops.device
    count = len(SAMPLER_CASES)
    prompt = list(range(IDS.audio_id_base, IDS.audio_id_base + 3000))
    plains = [TensorSampler(IDS, torch.device("cpu")) for _ in SAMPLER_CASES]
    for sampler, settings in zip(plains, SAMPLER_CASES, strict=True):
        sampler.reset(settings, prompt)
    each_alone = [sample.Samplers.start(IDS, settings, prompt, device) for settings in SAMPLER_CASES]
    samplers = sample.Samplers(*map(torch.cat, zip(*each_alone, strict=True)))
    is_audio = sample.audio_rows(IDS, device)
    chosen = torch.zeros(count, dtype=torch.long, device=device)

    usual = 2 * torch.randn(count, len(is_audio))
    usual[2, plains[2].tokens == IDS.audio_id_base + SILENCE_TOKEN] = 12  # both penalties must pull it down
    usual[3] -= 20  # negative scores are penalized the other way
    misses = 0
    for step in range(SAMPLER_STEPS):
        logits = usual + 0.01 * torch.randn_like(usual)
        noise = torch.empty_like(usual).exponential_()
        if step == 5:
            logits[0, 9] = OUTLIER
        positions = torch.full((count,), len(prompt) + step, device=device)
        sample.sample(logits.to(device), noise.to(device), positions, is_audio, samplers, chosen)
        for index, row in enumerate(chosen.cpu().split(1)):
            misses += int(row != plains[index].choose(logits[index], noise[index]))
            plains[index].record(row)
    findings.expect(
        misses == 0, f"the sampler chooses as plain torch does ({misses} of {count * SAMPLER_STEPS} differ)"
    )


def _expect_close(findings: Findings, name: str, ours: Tensor, expected: Tensor, least_db: float) -> None:
    snr = worst_row_snr_db(ours, expected)
    findings.expect(snr >= least_db, f"{name} is within {least_db} dB of plain torch ({snr:.0f} dB)")
