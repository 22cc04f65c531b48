"""Launches on the pretend device: of a Python function, or of a Triton kernel in Triton's interpreter."""

import inspect
from functools import partial

import torch

from pretend_cuda import graphs
from pretend_cuda.memory import allocations, on_device, tensors_in


def launch(function, /, *args, **kwargs):
    """Run `function` as one kernel. It sees CPU tensors in the same memory, and must leave its results in them."""
    with torch._C.DisableTorchFunction():
        for position, argument in [*enumerate(args), *kwargs.items()]:
            if not all(map(on_device, tensors_in([argument]))):
                raise ValueError(f"Pointer argument (at {position}) cannot be accessed from Triton (cpu tensor?)")
        graphs.use([], allocations([args, kwargs]))  # it may write to any of them
        if graph := graphs.capturing():
            graph.record(function, *args, **kwargs)
        else:
            with torch.inference_mode():  # a kernel is invisible to autograd, as in a replay
                function(*args, **kwargs)


def triton_replacements():
    from triton.runtime.interpreter import InterpretedFunction

    interpret = InterpretedFunction.run

    def run(kernel, *args, grid, warmup, **kwargs):
        if callable(grid):  # now, because a graph keeps the grid
            named = {name: value for name, value in kwargs.items() if name in kernel.arg_names}
            grid = grid(inspect.getcallargs(kernel.fn, *args, **named))
        if not warmup:
            launch(partial(interpret, kernel, grid=tuple(grid), warmup=False), *args, **kwargs)

    return [(InterpretedFunction, "run", run)]
