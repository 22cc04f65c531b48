"""Puts the pretend device into this process, and takes it out again."""

import threading
from contextlib import ExitStack, contextmanager

import torch

from pretend_cuda import generators, graphs, kernels, runtime
from pretend_cuda.rules import DeviceRules

_for_good = ExitStack()
_this_thread = threading.local()


class _LeavesTheRules:
    """Freed as its thread ends. Left to itself, torch frees a mode later still, which can abort an exiting process."""

    def __del__(self):
        torch.overrides._pop_mode()


def install():
    """From now on this thread, and every thread that starts later, has a CUDA device.

    It imports Triton, so set TRITON_INTERPRET=1 first if kernels are to run.
    """
    already = DeviceRules.enforced
    _for_good.enter_context(pretend())
    if not already and threading.current_thread() is not threading.main_thread():
        _this_thread.leaver = _LeavesTheRules()


@contextmanager
def pretend():
    """`install` for the length of a block."""
    with ExitStack() as undo:
        if not DeviceRules.enforced:
            for owner, name, replacement in _replacements():
                undo.callback(setattr, owner, name, getattr(owner, name, None))
                setattr(owner, name, replacement)
            undo.enter_context(DeviceRules())
        yield


def _replacements():
    run_thread = threading.Thread._bootstrap_inner  # not `run`, which subclasses override

    def run_thread_under_rules(thread):
        with DeviceRules():
            run_thread(thread)

    return [
        *[(torch.cuda, name, replacement) for name, replacement in runtime.TORCH_CUDA.items()],
        *kernels.triton_replacements(),
        (torch._C, "_cuda_clearCublasWorkspaces", graphs.clear_workspaces),
        (torch, "Generator", generators.Generator),
        (torch.backends.cudnn.m, "is_acceptable", lambda tensor: False),  # or an LSTM would hand cuDNN its weights
        (threading.Thread, "_bootstrap_inner", run_thread_under_rules),
        (DeviceRules, "enforced", True),
    ]
