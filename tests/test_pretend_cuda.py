"""The pretend CUDA device refuses what CUDA refuses, allows what it allows, and replays a graph as it does."""

import gc
import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from greenlet import greenlet
from pretend_cuda import environment, launch, pretend
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch.nn import functional

from kitten_speech.models.kitten2.codec.precision import matmul_precision
from kitten_speech.models.kitten2.cuda import graph_pool
from kitten_speech.models.kitten2.cuda.graph_pool import GraphPool


@pytest.fixture
def x():
    """A tensor on the device, which is there for the length of the test."""
    with pretend():
        yield torch.arange(4.0, device="cuda")


def cases(**functions):
    return pytest.mark.parametrize("case", functions.values(), ids=functions)


def captured(work, pool=None):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, pool=pool):
        result = work()
    return graph, result


def run_child(tmp_path, script, *modules):
    (tmp_path / "script.py").write_text(textwrap.dedent(script))
    variables = os.environ | environment(*modules)
    subprocess.run([sys.executable, "-I", tmp_path / "script.py"], env=variables, check=True)


@cases(
    view=lambda x: x[1:].view(3, 1).T,
    number=lambda x: x * torch.tensor(2.0),
    host_index=lambda x: x[torch.tensor([0, 2])],
    copy=lambda x: x.copy_(torch.ones(4)),
    like=lambda x: torch.zeros_like(x) + x.new_ones(4) + x.new_tensor([1]),
    several_results=lambda x: x.topk(2).indices,
    to_tensor=lambda x: torch.ones(2).to(x),
    type_as=lambda x: torch.ones(2).type_as(x),
    cast=lambda x: x.to(torch.int8).float(),
    pinned=lambda x: torch.ones(2, pin_memory=True).pin_memory().to(0, non_blocking=True),
    module=lambda x: torch.nn.LSTM(4, 2).to("cuda")(x[None])[0],
)
def test_these_results_are_on_the_device(x, case):
    result = case(x)
    assert (result.device, result.is_cuda, result.is_cpu) == (torch.device("cuda:0"), True, False)


@cases(
    cpu=lambda x: x.cpu(),
    like=lambda x: torch.zeros_like(x, device="cpu"),
    copy=lambda x: torch.ones(4).copy_(x),
    length=lambda x: torch.arange(x[2]),
    shape=lambda x: torch.ones(1).expand_as(x),
)
def test_these_results_are_on_the_host(x, case):
    assert case(x).device.type == "cpu"


def test_a_transfer_copies(x):
    array = np.zeros(4, "f4")
    host = torch.from_numpy(array)
    for moved in host.cuda(), torch.as_tensor(host, device="cuda"), torch.as_tensor(array, device="cuda"), x.cpu():
        moved += 1
    assert (host.is_cuda, host.tolist(), x.tolist()) == (False, [0, 0, 0, 0], [0, 1, 2, 3])
    assert x.to("cuda") is x


@cases(
    add=lambda x: x + torch.ones(4),
    cat=lambda x: torch.cat([x, torch.ones(1)]),
    stack=lambda x: torch.stack([x[0], torch.tensor(1.0)]),
    module=lambda x: torch.nn.Linear(4, 2)(x),
    out=lambda x: torch.add(x, x, out=torch.ones(4)),
    into_a_number=lambda x: torch.tensor(1.0).add_(x[0]),
    index=lambda x: torch.ones(4)[x.long()],
    index_select=lambda x: x.index_select(0, torch.tensor([0])),
    index_put=lambda x: x.__setitem__(x.long(), torch.ones(4)),
    numpy=lambda x: x.numpy(),
    asarray=lambda x: np.asarray(x),
    host_generator=lambda x: x.exponential_(generator=torch.Generator()),
    device_generator=lambda x: torch.randn(2, generator=torch.Generator("cuda")),
    second_device=lambda x: x.to("cuda:1"),
    kernel=lambda x: launch(print, x, out=[torch.ones(1)]),
)
def test_a_mix_up_is_refused(x, case):
    with pytest.raises((RuntimeError, TypeError, ValueError), match=r"same device|device type|ordinal|cpu tensor"):
        case(x)


def test_integers_have_no_matrix_product(x):
    assert x @ x == 14
    with pytest.raises(NotImplementedError, match="integers"):
        x.int()[None] @ x.int()[:, None]


def test_the_device_draws_its_own_numbers(x):
    torch.manual_seed(1)
    host_state = torch.get_rng_state()
    drawn = torch.randn_like(x).tolist()
    assert torch.equal(torch.get_rng_state(), host_state)
    assert drawn == torch.randn(4, device="cuda", generator=torch.Generator("cuda").manual_seed(1)).tolist()
    assert drawn != torch.randn(4).tolist()


def test_threads_and_greenlets_have_the_device_until_it_goes():
    real = torch.cuda.is_available, torch.Generator
    with ThreadPoolExecutor(1) as thread:
        with pretend():
            x = thread.submit(lambda: greenlet(torch.ones).switch(2, device="cuda")).result()
            assert x.is_cuda and thread.submit(lambda: x.is_cuda).result()
        assert not x.is_cuda and not thread.submit(lambda: x.is_cuda).result()
    assert (torch.cuda.is_available, torch.Generator) == real


def test_weights_load_onto_the_device_and_are_counted(x, tmp_path):
    save_file({"w": torch.ones(1000)}, tmp_path / "w")
    before = torch.cuda.memory_allocated()
    weights = load_file(tmp_path / "w", device="cuda")["w"]
    assert weights.is_cuda and torch.cuda.memory_allocated() == before + 4000
    del weights
    assert torch.cuda.memory_allocated() == before
    with safe_open(tmp_path / "w", "pt", device="cuda:0") as file:
        assert file.get_tensor("w").is_cuda
    with torch.device("cuda"):
        assert torch.nn.Linear(2, 2).weight.is_cuda


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@cases(
    item=lambda x: x[0].item(),
    tolist=lambda x: x.tolist(),
    bool=lambda x: bool(x.any()),
    int=lambda x: int(x[0]),
    float=lambda x: float(x[0]),
    cpu=lambda x: x.cpu(),
    equal=lambda x: torch.equal(x, x),
    nonzero=lambda x: x.nonzero(),
    mask=lambda x: x[x > 1],
    assign_by_mask=lambda x: x.__setitem__(x > 1, x[:2] * 2),
    scalar_index=lambda x: x[x.argmax()],
    slice_bound=lambda x: x[: x.argmax()],
    length=lambda x: torch.arange(x[2], device="cuda"),
    repeats=lambda x: x.repeat_interleave(x.long()),
    istft=lambda x: torch.istft(torch.complex(x, x).expand(3, 4), 4, window=x + 1),
    synchronize=lambda x: torch.cuda.synchronize(),
    stream=lambda x: torch.cuda.current_stream().synchronize(),
    tensor=lambda x: torch.tensor([1.0], device="cuda"),
    new_tensor=lambda x: x.new_tensor(1.0),
    to=lambda x: torch.ones(4).to("cuda"),
    copy=lambda x: x.copy_(torch.ones(4)),
    host_index=lambda x: x[torch.tensor([0, 1])],
    list_index=lambda x: x[[0, 1]],
    assign_element=lambda x: x.__setitem__(0, 1.0),
    assign_number_by_index=lambda x: x.__setitem__(x.long(), 1.0),
    draw=lambda x: torch.randn_like(x),
    draw_in_place=lambda x: x.exponential_(generator=torch.Generator("cuda")),
)
def test_a_capture_refuses(x, case, mode):
    with mode():
        with pytest.raises(RuntimeError, match="not permitted when stream is capturing"):
            captured(lambda: case(x))
        case(x)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_a_replay_computes_what_the_function_does(x, mode):
    convolution, norm = torch.nn.Conv1d(4, 8, 3, padding=1).cuda(), torch.nn.LayerNorm(8).cuda()
    signal = torch.randn(2, 4, 16, device="cuda")

    def work():
        hidden = norm(functional.mish(convolution(signal)).transpose(1, 2))[:, None]
        hidden = functional.scaled_dot_product_attention(hidden, hidden, hidden).reshape(32, 8).contiguous()
        hidden[hidden < -1] = 0
        hidden[:2] = 1
        hidden[2:] += torch.where(hidden[2:] > 0, 0.5, torch.arange(8, device="cuda"))
        values, order = (hidden @ hidden.T).sort()
        return values.cumsum(1)[order[:, -1]].to(torch.bfloat16)

    with mode():
        graph, result = captured(work)
        for _ in range(2):
            signal.normal_()
            graph.replay()
            assert torch.equal(result, work())


def test_a_capture_changes_nothing_and_a_replay_sees_only_memory(x):
    first = torch.ones(4, device="cuda")
    state = SimpleNamespace(calls=0, number=2, host_number=torch.tensor(3.0), addend=first)

    def work():
        state.calls += 1
        x.add_(state.addend * state.number * state.host_number)

    graph, _ = captured(work)
    assert x.tolist() == [0, 1, 2, 3]
    state.number, state.addend = 100, torch.zeros(4, device="cuda")
    state.host_number.fill_(100)
    graph.replay()
    assert x.tolist() == [6, 7, 8, 9]
    first.fill_(-1)
    graph.replay()
    assert (x.tolist(), state.calls) == ([0, 1, 2, 3], 1)


def test_a_replay_on_freed_memory_raises(x):
    weights = [torch.ones(4, device="cuda")]
    graph, _ = captured(lambda: x.add_(weights[0]))
    weights.clear()
    with pytest.raises(RuntimeError, match="has been freed"):
        graph.replay()


def test_graphs_that_share_a_pool_overwrite_what_the_others_made(x):
    pool = torch.cuda.graph_pool_handle()
    first, _ = captured(lambda: x.copy_(x * 1), pool)
    second, result = captured(lambda: x + 10, pool)
    second.replay()
    assert result.tolist() == [10, 11, 12, 13]
    first.replay()
    assert result.tolist() == [0, 1, 2, 3]


def on(stream, work):
    with torch.cuda.stream(stream):
        return work()


@cases(
    read_after_write=lambda x, side: (x.add_(1), on(side, lambda: x * 2)),
    write_after_read=lambda x, side: (x * 2, on(side, lambda: x[1:].zero_())),
    copy_to_the_host=lambda x, side: on(side, lambda: x * 2).cpu(),
    kernel=lambda x, side: (on(side, lambda: x * 2), launch(len, x)),
    replay=lambda x, side: (on(side, captured(lambda: x.add_(1))[0].replay), x.tolist()),
    wait_too_early=lambda x, side: (side.wait_stream(torch.cuda.current_stream()), x.add_(1), on(side, x.sum)),
)
def test_a_race_between_streams_is_refused(x, case):
    torch.cuda.synchronize()
    with pytest.raises(RuntimeError, match="has not waited"):
        case(x, torch.cuda.Stream())


@cases(
    two_reads=lambda x, side: (torch.cuda.synchronize(), x * 2),
    wait_stream=lambda x, side: side.wait_stream(torch.cuda.current_stream()),
    event=lambda x, side: side.wait_event(torch.cuda.current_stream().record_event()),
    read_back=lambda x, side: x[0].item(),
    copy_from_the_host=lambda x, side: torch.ones(1).cuda(),
)
def test_streams_that_have_waited_share_a_tensor(x, case):
    side = torch.cuda.Stream()
    x += 1
    case(x, side)
    assert on(side, lambda: x.sum().item()) == 10


def test_graphs_of_one_pool_cannot_run_side_by_side(x):
    pool, y = torch.cuda.graph_pool_handle(), x.clone()
    (first, _), (second, _) = captured(x.sum, pool), captured(y.sum, pool)
    first.replay()
    with pytest.raises(RuntimeError, match="has not waited"):
        on(torch.cuda.Stream(), second.replay)


def test_our_graphs_outlive_cublas_workspaces_and_leave_those_of_others_alone(x, monkeypatch):
    monkeypatch.setattr(graph_pool, "_used_streams", set())
    torch._C._cuda_clearCublasWorkspaces()
    side, theirs, result = torch.cuda.Stream(), torch.cuda.CUDAGraph(), x.new_zeros(())
    torch.cuda.synchronize()
    on(side, lambda: x @ x)
    with torch.cuda.graph(theirs, stream=side):
        x @ x
    ours = GraphPool().capture(lambda: result.copy_(x @ x))
    theirs.replay()
    torch._C._cuda_clearCublasWorkspaces()
    with pytest.raises(RuntimeError, match="freed: cuBLAS's workspace"):
        theirs.replay()
    x += 1
    ours()
    assert result.item() == 30


def test_so_does_a_graph_whose_stream_torch_has_handed_out_before(x):
    torch.cuda.synchronize()
    for _ in range(32):
        on(graph_pool.new_stream(), lambda: x @ x)
    result = x.new_zeros(())
    replay = GraphPool().capture(lambda: result.copy_(x @ x))
    torch._C._cuda_clearCublasWorkspaces()
    replay()
    assert result.item() == 14


def test_our_captures_collect_no_garbage(x):
    collects = []
    GraphPool().capture(lambda: collects.append(gc.isenabled()))
    assert (collects, gc.isenabled()) == ([True, False], True)


def test_a_capture_of_ours_that_fails_gives_torch_its_generator_back(x, monkeypatch):
    generator, graph = SimpleNamespace(is_held=False), torch.cuda.graph

    @contextmanager
    def holding_the_generator(*arguments, **keywords):
        """As torch's own does, which lets go only where the capture ends well."""
        generator.is_held = True
        with graph(*arguments, **keywords):
            yield
        generator.is_held = False

    monkeypatch.setattr(torch.cuda, "graph", holding_the_generator)
    with pytest.raises(RuntimeError, match="not permitted when stream is capturing"):
        GraphPool().capture(lambda: x[0].item())
    assert not generator.is_held


def test_tf32_rounds_the_factors_and_a_graph_keeps_that(x):
    factor = x.new_full((1, 1), 1 + 2**-12)
    with matmul_precision(tf32=True):
        graph, result = captured(lambda: torch.addmm(factor, factor, factor))
    graph.replay()
    assert (result.item(), (factor @ x[1:2]).item()) == (2 + 2**-12, 1 + 2**-12)


def test_a_launch_is_one_operation_that_may_read_its_tensors(x):
    def add_the_last(tensor, times):
        tensor.numpy()[:] += times * int(tensor[-1])

    graph, _ = captured(lambda: launch(add_the_last, x, times=2))
    assert (len(graph.operations), x.tolist()) == (1, [0, 1, 2, 3])
    replay = GraphPool().capture(lambda: launch(add_the_last, x, times=1))
    assert x.tolist() == [3, 4, 5, 6]
    replay()
    assert x.tolist() == [9, 10, 11, 12]


@pytest.mark.slow
def test_triton_works_in_place_in_an_isolated_child(tmp_path):
    script = """
        import pytest, torch, triton, triton.language as tl

        @triton.jit
        def add(table, addend, number, N: tl.constexpr):
            target = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.float32)) + tl.arange(0, N)
            tl.store(target, tl.load(target) + tl.load(addend + tl.arange(0, N)) + number)

        rows, addend = torch.zeros(2, 4, device="cuda"), torch.ones(4, device="cuda")
        table = torch.tensor([row.data_ptr() for row in rows], device="cuda")
        add[(2,)](table, rows[1], 1, N=4, num_warps=1)
        assert rows.tolist() == [[1] * 4] * 2
        with pytest.raises(ValueError, match="cpu tensor"):
            add[(2,)](table, addend.cpu(), 1, N=4)
        graph, programs = torch.cuda.CUDAGraph(), 1
        with torch.cuda.graph(graph):
            add[lambda meta: (programs,)](table, addend * 2, 10, N=4)
        assert len(graph.operations) == 2 and rows.tolist() == [[1] * 4] * 2
        programs = 2
        graph.replay()
        assert rows.tolist() == [[13] * 4, [1] * 4]
    """
    run_child(tmp_path, script)


@pytest.mark.slow
def test_a_child_gets_the_device_only_with_torch_and_passes_it_on(tmp_path):
    script = """
        import sys
        from kitten_speech.system.gpu import has_gpu

        assert has_gpu()
        assert not {"torch", "colorsys"} & set(sys.modules)
        import kitten_speech.engine.torch_device
        assert {"colorsys", "kitten_speech.models.kitten2.lm.ternary"} <= set(sys.modules)
        assert sys.modules["torch"].ones(1).cuda().is_cuda
    """
    run_child(tmp_path, script, "colorsys", "kitten_speech.models.kitten2.lm.ternary")
