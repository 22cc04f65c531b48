"""The kernel's own threads and memory. Each case has a process of its own, so that it knows them all."""

import subprocess
import sys
import textwrap

import pytest

pytestmark = pytest.mark.unit

PRELUDE = """
import os, sys, time
from concurrent.futures import ThreadPoolExecutor
import numpy as np, psutil
from kitten_speech.kernels import native, packing, scratch
from kitten_speech.kernels.kernel_layers import KernelLayers

scratch.IDLE_S = 2
random, process = np.random.default_rng(0), psutil.Process()
weights = packing.pack("layer", random.standard_normal((64, 64, 3), np.float32), None)
x = random.standard_normal((500, 64), np.float32)

def run(threads, x=x):
    return KernelLayers(weights, native.runtime(threads)).convolve("layer", x)

def eventually(condition):
    while not condition():
        time.sleep(0.05)
"""


def check(code):
    subprocess.run([sys.executable, "-c", PRELUDE + textwrap.dedent(code)], check=True, timeout=120)


def test_it_needs_no_torch_and_its_threads_and_memory_are_reused_and_go_when_idle():
    check("""
        large = np.tile(x, (400, 1))
        threads, memory = process.num_threads(), process.memory_info().rss
        out = run(3, large)
        assert process.num_threads() >= threads + 2 and process.memory_info().rss > memory + 0.9 * large.nbytes
        place, view = out.ctypes.data, out[5:]
        del out
        assert run(3, large).ctypes.data != place, "memory that a view still has was given out"
        del view
        assert scratch.empty(*large.shape).ctypes.data == place
        eventually(lambda: process.num_threads() <= threads and process.memory_info().rss < memory + large.nbytes / 4)
        assert np.array_equal(run(3), run(1))
        assert "torch" not in sys.modules
    """)


def test_callers_at_the_same_time_get_their_own_results():
    check("""
        expected = [run(1, x * number).copy() for number in range(4)]
        def caller(number):
            return all(np.array_equal(run(2 + turn % 5, x * number), expected[number]) for turn in range(200))
        with ThreadPoolExecutor(4) as pool:
            assert all(pool.map(caller, range(4)))
    """)


def test_a_child_that_is_forked_in_the_middle_of_a_run_starts_threads_of_its_own():
    check("""
        expected, stop = run(1).copy(), []
        def keep_running():
            while not stop:
                assert np.array_equal(run(3), expected)
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(keep_running)
            try:
                for _ in range(20):
                    if (child := os.fork()) == 0:
                        os._exit(not (np.array_equal(run(3), expected) and psutil.Process().num_threads() >= 3))
                    assert os.waitpid(child, 0)[1] == 0
            finally:
                stop.append(True)
            running.result()
    """)
