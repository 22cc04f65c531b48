"""Each Triton kernel against plain torch, and the linear layers against the C kernel, on a GPU or interpreted."""

import warnings
from dataclasses import replace

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.nn import functional

from gpu_checks import interpreter, plain
from gpu_checks.assembly import interpreting_assembly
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
from kitten_speech.models.kitten2.cuda.pages import HEAD_SIZE, PAGE_POSITIONS, VALUE_BYTES, PagedCache, new_pages
from kitten_speech.models.kitten2.lm import load_check
from kitten_speech.models.kitten2.lm.dense import DenseCache, new_cache
from kitten_speech.models.kitten2.lm.kernel import KernelOps
from kitten_speech.models.kitten2.lm.sampler import Settings
from kitten_speech.models.kitten2.lm.tensor_sampler import TensorSampler
from kitten_speech.models.kitten2.weights.tensors import to_array
from kitten_speech.verify.kitten2.standin.lm import SHAPES, Shape

OUTLIER = 4e6
ROUNDED_SNR_DB = 55  # for a result that is rounded to the next layer's integers, which costs about 65 dB
FLOAT_SNR_DB = 100
INTERPRETED_SHAPE = Shape(hidden=384, mlp=1280, layers=2, heads=4, kv_heads=2)  # no width is a power of two
PROMPT_LENGTHS = {"cuda": (1, 5, 63, 64, 130, 700), "cpu": (1, 5, 66)}  # a page has 64 positions
UNPACKED_BLOCK = 8192
SPLIT_POSITIONS = (0, 64, 400, 511, 512, 513, 1100)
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
        warnings.filterwarnings("ignore", "All-NaN slice")  # NumPy's, about an input that is NaN on purpose
    shape = replace(SHAPES["full"], layers=2) if setup.on_gpu and not setup.is_rehearsal else INTERPRETED_SHAPE
    model = random_model(shape, setup.device)
    exact = (check_unpacking, check_linear, check_swiglu)
    for each in (*exact, check_norm, check_attention, check_splits, check_head, check_sampler):
        each(model, findings)
    if not setup.on_gpu:
        with interpreting_assembly():
            check_unpacking(model, findings)


def activations(tokens: int, width: int) -> Tensor:
    """Every third token has outliers, as the published model's first position has."""
    x = torch.randn(tokens, width)
    x[::3, [7, width - 1]] = torch.tensor([OUTLIER, -OUTLIER / 3])
    return x


def check_unpacking(model: Model, findings: Findings) -> None:
    """Each of the 256 bytes, in each place of a word, and with each of the 256 on both sides of it."""
    pairs = torch.cartesian_prod(torch.arange(256), torch.arange(256)).to(torch.uint8)
    packed = pairs.repeat(1, 2).flatten()
    out = torch.empty(4, len(packed), dtype=torch.int8, device=model.ops.device)
    _unpack[(len(packed) // UNPACKED_BLOCK,)](packed.to(out.device), out, len(packed), UNPACKED_BLOCK)
    codes = torch.stack([packed.long() // 4**part % 4 for part in range(4)])
    expected = 64 * torch.tensor([0, 1, -2, -1], dtype=torch.int8)[codes]
    branch = "assembly" if linear.USE_ASSEMBLY else "plain branch"
    findings.expect(torch.equal(out.cpu(), expected), f"the {branch} unpacks all 256 bytes, beside any other byte")


@triton.jit
def _unpack(packed: tl.tensor, out: tl.tensor, COUNT: tl.constexpr, BLOCK: tl.constexpr) -> None:
    places = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    for part in tl.static_range(4):
        tl.store(out + part * COUNT + places, linear.unpack(tl.load(packed + places), part))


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


def check_swiglu(model: Model, findings: Findings) -> None:
    device = model.ops.device
    rows, columns = weights.matrix_shape(model.layers[0].gate_up)
    if device.type == "cpu":
        rows = 768  # the interpreter is slow
    matrix = weights.pack(*random_codes(rows, columns, "cpu"))
    x = activations(19, columns)  # the outliers would overflow an exponential
    x[1] = 0
    x[2] *= 40  # these gates span the exponential's range
    x[4, 130] = torch.nan
    inputs = plain.quantize(x)
    out = Quantized.empty(len(x), rows // 2, device)
    linear.swiglu(Quantized(*(part.to(device) for part in inputs)), matrix.to(device), out)

    gate_up = plain.linear(inputs, matrix)
    references = {"plain torch": plain.swiglu(gate_up)}
    if c_kernel := _c_kernel(model):
        references["the C kernel"] = torch.from_numpy(c_kernel.swiglu(gate_up.numpy()))
    for name, reference in references.items():
        expected = plain.quantize(reference)
        same = same_bits(plain.dequantize(out), plain.dequantize(expected)) and same_bits(out.scales, expected.scales)
        findings.expect(same, f"SwiGLU has the bits of {name}'s arithmetic")
    ours, exact = plain.dequantize(out)[5:], model.ops.swiglu(gate_up)[5:]
    _expect_close(findings, "SwiGLU", ours, exact, ROUNDED_SNR_DB)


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


def check_splits(model: Model, findings: Findings) -> None:
    """A step at positions where splits have no page, part of one, or two. The cache is random, and not a prompt's."""
    device = model.ops.device
    layer = model.layers[1]
    dense_caches, caches = zip(*(_random_caches(model, position) for position in SPLIT_POSITIONS), strict=True)
    qkv = torch.randn(len(caches), weights.matrix_shape(layer.qkv)[0]).to(device)
    positions = torch.tensor(SPLIT_POSITIONS, device=device)
    together = _attend(model, qkv, positions, torch.cat([cache.table for cache in caches]))
    alone, expected = [], []
    for row, position, dense, cache in zip(qkv.split(1), positions.split(1), dense_caches, caches, strict=True):
        alone.append(_attend(model, row, position, cache.table))
        expected.append(model.ops.attend(row, layer, dense, position, *model.rotation(position)))
    _expect_close(findings, "attention that is split across pages", together, torch.cat(expected), ROUNDED_SNR_DB)
    findings.expect(same_bits(together, torch.cat(alone)), "attention gives a sequence the same bits in a batch")


def _random_caches(model: Model, position: int) -> tuple[DenseCache, PagedCache]:
    """The same keys and values in both forms, up to `position`. From there on the pages' scales are NaN."""
    pages = new_pages(model.config, position + 1, model.ops.device)
    integers = pages[..., :VALUE_BYTES].view(torch.int16).random_(-32767, 32768).unflatten(4, (-1, HEAD_SIZE))
    scales = pages[..., VALUE_BYTES:].view(torch.float32).uniform_(2e-5, 2e-4)
    dense = (integers * scales[..., None]).permute(1, 3, 2, 0, 4, 5).flatten(3, 4)
    scales[-1, ..., position % PAGE_POSITIONS :] = torch.nan
    return list(dense), PagedCache(pages)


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
