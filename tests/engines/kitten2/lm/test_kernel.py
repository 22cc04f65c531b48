from types import SimpleNamespace

import psutil
import pytest
import torch
from kittenml.kittentts2.ternary import pack_state_dict

from kitten_speech.engines.kitten2 import native
from kitten_speech.engines.kitten2.lm.kernel import KernelOps, KVCache
from kitten_speech.errors import LoadError

pytestmark = pytest.mark.unit

CONFIG = SimpleNamespace(
    head_dim=128, num_attention_heads=2, num_key_value_heads=1, num_hidden_layers=1, rms_norm_eps=1e-6
)


def pack(ops, weight):
    tensors, _ = pack_state_dict({"w": weight})
    return ops.pack([(tensors["w::codes"], tensors["w::scale"])])


@pytest.fixture
def weight():
    torch.manual_seed(0)
    return (torch.randint(-1, 2, (96, 3, 128)) * (torch.rand(96, 3, 1) + 0.1).bfloat16()).reshape(96, 384)


@pytest.fixture(params=native.instruction_sets())
def ops(request):
    return KernelOps(CONFIG, request.param)


def test_every_trit_and_scale_is_read_exactly(ops, weight):
    # This input's scale is exactly 1.
    assert torch.equal(ops.linear(torch.eye(384) * 32512, pack(ops, weight)), weight.T.float() * 32512)


def test_activations_keep_15_bits_per_group_beside_an_outlier(ops, weight):
    x = torch.randn(5, 384)
    x[:, 0], weight[:, :128] = 4e6, 0
    error = (ops.linear(x, pack(ops, weight)) - x.double() @ weight.T.double()).abs()
    step = x[:, 128:].abs().max() / 2**15
    assert error.max() < 4 * step * weight.float().norm(dim=1).max() / 12**0.5 * 1.5


def test_the_largest_sums_do_not_overflow(ops):
    x = torch.full((4, 128), -32384.0)  # its low byte is -128
    x[:, 0] = -32512
    assert torch.equal(ops.linear(x, pack(ops, torch.ones(16, 128).bfloat16())), x.sum(1, keepdim=True).expand(4, 16))


def test_a_nan_is_passed_on_and_not_hidden(ops, weight):
    x = torch.randn(2, 384)
    x[1, 5] = torch.nan
    assert ops.linear(x, pack(ops, weight)).isnan().all(1).tolist() == [False, True]


def test_batch_size_threads_and_instruction_set_change_no_bit(ops, weight):
    x, portable = torch.randn(11, 384), KernelOps(CONFIG, "portable")
    portable.runtime.threads, ops.runtime.threads = 1, 3
    one_by_one = torch.cat([portable.linear(row[None], pack(portable, weight)) for row in x])
    assert torch.equal(ops.linear(x, pack(ops, weight)), one_by_one)


def test_the_kernel_runs_on_torchs_own_threads(weight):
    torch.set_num_threads(2)
    torch.randn(10**6).exp()  # starts torch's pool
    ops, before = KernelOps(CONFIG), {thread.id for thread in psutil.Process().threads()}
    ops.linear(torch.randn(64, 384), pack(ops, weight))
    assert ops.runtime.parallel
    assert {thread.id for thread in psutil.Process().threads()} <= before


def test_wrong_shapes_and_unknown_instruction_sets_never_reach_c(weight):
    ops = KernelOps(CONFIG)
    with pytest.raises(ValueError, match="the kernel needs"):
        ops.linear(torch.randn(1, 256), pack(ops, weight))
    with pytest.raises(LoadError, match="portable"):
        KernelOps(CONFIG, "mmx")


def test_attention_is_the_same_wherever_the_prefix_ends_and_whoever_shares_the_step(ops):
    torch.manual_seed(0)
    layer = SimpleNamespace(index=0, q_gain=torch.randn(128), k_gain=torch.randn(128))
    texts, turns = torch.randn(2, 9, 4 * 128), torch.randn(2, 9, 64)

    def attend(qkv, caches, positions):
        return ops.attend(qkv.contiguous(), layer, caches, positions, turns[0, positions], turns[1, positions])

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
    x, rows = torch.randn(3, 256), torch.randn(50, 256).bfloat16()
    assert torch.equal(ops.head(x, rows), torch.cat([ops.head(token[None], rows) for token in x]))
    assert torch.allclose(ops.head(x, rows), x @ rows.float().T, atol=1e-4)
