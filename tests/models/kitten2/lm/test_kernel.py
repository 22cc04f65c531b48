from types import SimpleNamespace

import pytest
import torch
from kittenml.kittentts2.ternary import pack_state_dict

from kitten_speech.audio.snr import snr_db
from kitten_speech.errors import LoadError
from kitten_speech.kernels import native
from kitten_speech.models.kitten2.lm.dense import DenseOps
from kitten_speech.models.kitten2.lm.kernel import KernelOps, KVCache
from kitten_speech.models.kitten2.weights.tensors import to_array

pytestmark = pytest.mark.unit

CONFIG = SimpleNamespace(
    head_dim=128, num_attention_heads=2, num_key_value_heads=1, num_hidden_layers=1, rms_norm_eps=1e-6, rope_theta=1e6
)
PART_SUM = 15280  # inputs whose sizes add up to this in a quarter of a group have a scale of exactly 1


def pack(ops, weight):
    tensors, _ = pack_state_dict({"w": weight})
    return ops.pack([(to_array(tensors["w::codes"]), to_array(tensors["w::scale"]))])


def linear(ops, x, weight):
    return torch.from_numpy(ops.linear(x.numpy(), pack(ops, weight)))


def kernel_ops(isa=None, threads=2):
    return KernelOps(CONFIG, native.runtime(threads, isa))


@pytest.fixture
def weight():
    torch.manual_seed(0)
    return (torch.randint(-1, 2, (256, 3, 128)) * (torch.rand(256, 3, 1) + 0.1).bfloat16()).reshape(256, 384)


@pytest.fixture(params=native.instruction_sets())
def ops(request):
    return kernel_ops(request.param)


def test_every_trit_and_scale_is_read_exactly(ops, weight):
    assert torch.equal(linear(ops, torch.eye(384) * PART_SUM, weight), weight.T.float() * PART_SUM)


@pytest.mark.parametrize("tokens", [1, 8])
def test_integers_are_summed_exactly_up_to_the_largest_sums(ops, tokens):
    torch.manual_seed(0)
    sizes = torch.randint(0, 480, (tokens, 4, 32))
    sizes[..., 0] += PART_SUM - sizes.sum(2)
    x = (sizes * (2 * torch.randint(2, sizes.shape) - 1)).flatten(1).float()
    weight = torch.randint(-1, 2, (128, 128)).float()
    weight[:tokens], weight[-tokens:] = x.sign(), -x.sign()
    assert torch.equal(linear(ops, x, weight.bfloat16()), x @ weight.T)


def test_rounding_every_input_up_does_not_overflow(ops):
    x = torch.full((1, 4, 32), 400.51)
    x[..., 0] += PART_SUM - x.sum(2)
    signs = torch.tensor([[1.0], [-1.0]]).repeat(64, 128)
    assert torch.allclose(linear(ops, x.flatten(1), signs.bfloat16()), x.sum() * signs[:, 0], rtol=0.002)


@pytest.mark.parametrize("kind", ["flat", "normal", "heavy-tailed", "outliers"])
def test_the_rounding_noise_is_below_bfloat16s_whatever_the_values(ops, weight, kind):
    x = torch.rand(20, 384) - 0.5 if kind == "flat" else torch.randn(20, 384)
    if kind == "heavy-tailed":
        x /= torch.randn(20, 384)
    if kind == "outliers":
        x[:, 7] *= 4e6
    exact = (x.double() @ weight.T.double()).numpy()
    in_bfloat16 = snr_db((x.bfloat16().double() @ weight.T.double()).numpy(), exact)
    assert snr_db(linear(ops, x, weight).numpy(), exact) > max(in_bfloat16, 62)


def test_an_outlier_costs_the_other_groups_nothing(ops, weight):
    x = torch.randn(5, 384)
    weight[:, :128] = 0
    usual = linear(ops, x, weight)
    x[:, 0] = 4e6
    assert torch.equal(linear(ops, x, weight), usual)


@pytest.mark.parametrize("place", [5, 100])
def test_a_nan_is_passed_on_and_not_hidden(ops, weight, place):
    x = torch.randn(2, 384)
    x[1, place] = torch.nan
    assert linear(ops, x, weight).isnan().all(1).tolist() == [False, True]


def test_batch_size_threads_and_instruction_set_change_no_bit(ops, weight):
    x, portable = torch.randn(17, 384), kernel_ops("portable", threads=1)
    ops.runtime.threads = 3
    one_by_one = torch.cat([linear(portable, row[None], weight) for row in x])
    for tokens in range(1, len(x) + 1):
        assert torch.equal(linear(ops, x[:tokens], weight), one_by_one[:tokens]), tokens


def test_wrong_shapes_and_unknown_instruction_sets_never_reach_c(weight):
    ops = kernel_ops()
    with pytest.raises(ValueError, match="the kernel needs"):
        linear(ops, torch.randn(1, 256), weight)
    with pytest.raises(LoadError, match="portable"):
        kernel_ops("mmx")


def test_attention_is_the_same_wherever_the_prefix_ends_and_whoever_shares_the_step(ops):
    torch.manual_seed(0)
    layer = SimpleNamespace(index=0, q_gain=torch.randn(128).numpy(), k_gain=torch.randn(128).numpy())
    texts, turns = torch.randn(2, 9, 4 * 128), torch.randn(2, 9, 64)

    def attend(qkv, caches, positions):
        cos, sin = turns[:, positions].contiguous().numpy()
        return torch.from_numpy(ops.attend(qkv.contiguous().numpy(), layer, caches, positions.numpy(), cos, sin))

    whole = [attend(text, [KVCache(CONFIG, None, 9)], torch.arange(9)) for text in texts]
    caches = []
    for text, length in zip(texts, (3, 7), strict=True):
        prefix = KVCache(CONFIG, None, length)
        attend(text[:length], [prefix], torch.arange(length))
        caches.append(KVCache(CONFIG, prefix.own, 2))
    for step in range(2):
        positions = torch.tensor([3, 7]) + step
        together = attend(texts[[0, 1], positions], caches, positions)
        assert torch.equal(together, torch.stack(whole)[[0, 1], positions])
    for outside in (2, 5):  # the prefix is only read, and the cache ends after two positions
        with pytest.raises(IndexError):
            attend(texts[0, :1], caches[:1], torch.tensor([outside]))


def test_the_head_scores_each_token_as_it_would_alone(ops):
    x, rows = torch.randn(6, 256), torch.randn(50, 256).bfloat16()

    def head(x):
        return torch.from_numpy(ops.head(x.numpy(), to_array(rows)))

    assert torch.equal(head(x), torch.cat([head(token[None]) for token in x]))
    assert torch.allclose(head(x), x @ rows.float().T, atol=1e-4)


@pytest.mark.parametrize("sign", [1, -1])
def test_sums_whose_high_bytes_all_round_down_are_exact(ops, sign):
    x = torch.tensor([1.0, 0.0]).repeat(1, 4, 16)  # each pair's sum is just past a multiple of 128
    x[..., 0] += PART_SUM - x.sum(2)
    weight = torch.full((128, 128), float(sign))
    assert torch.equal(linear(ops, x.flatten(1), weight.bfloat16()), x.flatten(1) @ weight.T)


def test_what_numpy_computes_beside_the_kernel_is_torchs_but_for_rounding():
    torch.manual_seed(0)
    ours, theirs = kernel_ops(), DenseOps(CONFIG, torch.float32, torch.device("cpu"))
    stored = [torch.randn(shape).bfloat16() for shape in ((1, 512), (256, 512), 256, 256, 256)]
    arrays, tensors = [ours.load(to_array(each)) for each in stored], [theirs.load(each) for each in stored]
    assert all(torch.equal(torch.from_numpy(array), tensor) for array, tensor in zip(arrays, tensors, strict=True))
    assert snr_db(ours.project(*arrays), theirs.project(*tensors).numpy()) > 120
    frequencies = theirs.frequencies()
    assert torch.allclose(torch.from_numpy(ours.frequencies()), frequencies, rtol=3e-7, atol=0)
    rotations = ours.cos_and_sin(ours.positions(0, 3000), frequencies.numpy())
    for our_part, their_part in zip(rotations, theirs.cos_and_sin(theirs.positions(0, 3000), frequencies), strict=True):
        assert torch.allclose(torch.from_numpy(our_part), their_part, rtol=0, atol=2e-7)
