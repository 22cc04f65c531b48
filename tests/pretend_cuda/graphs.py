"""CUDA graphs. A capture computes nothing: it notes each operation with the addresses and numbers that it was given.

So a replay sees new values in the same memory, and nothing else that has changed. As on a GPU, a graph does not keep
the tensors that were made before it alive. Where a GPU would then read freed memory, a replay raises. That holds
for cuBLAS's workspace too, which the first matrix product on a stream makes.
"""

import os
import weakref
from collections import defaultdict
from contextlib import contextmanager, nullcontext
from functools import partial

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from pretend_cuda import streams
from pretend_cuda.memory import CPU, Allocation, on_device, put_on_device, tensors_in
from pretend_cuda.streams import capturing, refuse_in_capture

aten = torch.ops.aten
COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
UNDECLARED_VIEWS = {aten._unsafe_view, aten.unsafe_split, aten.unsafe_split_with_sizes}
ALLOCATIONS = {aten.empty, aten.empty_like, aten.empty_strided, aten.new_empty, aten.new_empty_strided}
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
# CUDA lets a graph draw from the default generator, as moshi's do. Our own graphs must not.
GRAPHS_MAY_DRAW = bool(os.environ.get("PRETEND_CUDA_GRAPHS_MAY_DRAW"))

_workspaces = {}  # by stream
_default_capture_stream = streams.Stream()
_result_layouts = {}  # by operation and arguments. Networks repeat their layers, and working one out is slow


class _Workspace:
    def __init__(self):
        self.pool = capturing() and capturing().pool()


def use_workspace():
    workspace = _workspaces.setdefault(streams.current(), _Workspace())
    if capturing():
        capturing().borrow(workspace, "cuBLAS's workspace")


def clear_workspaces():
    _workspaces.clear()


def use(reads, writes):
    """Note that an operation uses these `Allocation`s: now, or inside a capture at each replay."""
    (capturing().note_use if capturing() else streams.enqueue)(reads, writes)


def recording():
    """Inside a capture, the operations of this block are noted and not run."""
    return _Recorder(capturing()) if capturing() else nullcontext()


class Pool:
    """The memory of the tensors that captures make. What one frees the next may take, even in another graph."""

    def __init__(self):
        self._free = defaultdict(list)
        self.allocation = Allocation(0)  # which every replay writes to

    def allocate(self, like):
        size = 1 << max(like.untyped_storage().nbytes() - 1, 63).bit_length()
        free = self._free[size]
        block = free.pop() if free else torch.full((size,), 0xFF, dtype=torch.uint8, device=CPU)  # as floats, NaN
        tensor = put_on_device(_at_address(block.untyped_storage(), like))
        tensor.untyped_storage().pool = self
        weakref.finalize(tensor.untyped_storage(), free.append, block)
        return tensor


class CUDAGraph:
    def __init__(self, keep_graph=False):
        self.reset()

    def reset(self):
        self.operations = []  # what a replay runs, in order
        self._pool = None
        self._borrowed = {}  # the storages that were made before the capture, and a description of each
        self._reads, self._writes = weakref.WeakSet(), weakref.WeakSet()
        self._captured = False

    def pool(self):
        return self._pool

    def capture_begin(self, pool=None, capture_error_mode="global"):
        refuse_in_capture("another capture")
        if self._captured:
            raise RuntimeError("This CUDAGraph instance already owns a captured graph.")
        self._pool = pool or Pool()
        self._writes.add(self._pool.allocation)
        streams.set_capturing(self)

    def capture_end(self):
        streams.set_capturing(None)
        self._captured = True

    def replay(self):
        refuse_in_capture("a replay")
        if not self._captured:
            raise RuntimeError("Called CUDAGraph::replay without a preceding successful capture.")
        for memory, description in self._borrowed.items():
            if memory() is None:
                raise RuntimeError(f"The graph uses the memory of a tensor that has been freed: {description}")
        streams.enqueue(list(self._reads), list(self._writes))
        with torch._C.DisableTorchFunction(), torch.inference_mode():
            for operation in self.operations:
                operation()

    def note_use(self, reads, writes):
        self._reads.update(reads)
        self._writes.update(writes)

    def borrow(self, memory, description):
        if getattr(memory, "pool", None) is not self._pool:
            self._borrowed.setdefault(weakref.ref(memory), description)

    def record(self, function, *args, **kwargs):
        args, kwargs = tree_map_only(torch.Tensor, self._freeze, (args, kwargs))
        self.operations.append(partial(function, *args, **kwargs))

    def _freeze(self, tensor):
        if not on_device(tensor):
            return tensor.clone()  # a number, which a kernel gets by value
        storage = tensor.untyped_storage()
        self.borrow(storage, f"{tensor.dtype} {list(tensor.shape)}")
        return _at_address(storage, tensor)


@contextmanager
def graph(cuda_graph, pool=None, stream=None, capture_error_mode="global"):
    streams.synchronize()
    with stream or _default_capture_stream:
        cuda_graph.capture_begin(pool)
        try:
            yield
        except BaseException:
            cuda_graph.capture_end()
            cuda_graph.reset()
            raise
        cuda_graph.capture_end()


class _Recorder(TorchDispatchMode):
    def __init__(self, cuda_graph):
        super().__init__()
        self._graph = cuda_graph

    @classmethod
    def _should_skip_dynamo(cls):
        return False  # or torch would import its compiler, which takes seconds

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if torch._C._dispatch_has_kernel_for_dispatch_key(operation.name(), COMPOSITE):
            with self:  # in inference mode they arrive whole, and may hide a read or a copy
                return operation._op_dk(COMPOSITE, *args, **kwargs)
        if (
            operation.is_view
            or operation.overloadpacket in UNDECLARED_VIEWS
            or torch.Tag.inplace_view in operation.tags
        ):
            return operation(*args, **kwargs)
        _check_capturable(operation, args, kwargs)
        layouts = _layouts_of_result(operation, args, kwargs)
        if operation._schema.is_mutable:
            self._graph.record(operation, *args, **kwargs)
            return _written_arguments(operation, args, kwargs)
        result = tree_map_only(torch.Tensor, self._graph.pool().allocate, layouts)
        if operation.overloadpacket not in ALLOCATIONS:
            self._graph.record(_run_into, tensors_in([result]), operation, args, kwargs)
        return result


def _check_capturable(operation, args, kwargs):
    kind, tags = operation.overloadpacket, operation.tags
    on_host = [tensor for tensor in tensors_in((*args, *kwargs.values())) if not on_device(tensor)]
    if kind in INDEXING:
        indices = tensors_in(args[1])
        if any(index.dtype == torch.bool for index in indices):
            if kind is aten.index or len(indices) > 1 or on_device(args[2]) or not on_device(indices[0]):
                refuse_in_capture("indexing by a mask reads from the device")
            return  # CUDA turns `x[mask] = number` into masked_fill_
    elif torch.Tag.data_dependent_output in tags or (
        torch.Tag.dynamic_output_shape in tags and kwargs.get("output_size") is None
    ):
        refuse_in_capture(f"{kind} reads from the device")
    if torch.Tag.nondeterministic_seeded in tags and "attention" not in kind.__name__ and not GRAPHS_MAY_DRAW:
        refuse_in_capture(f"{kind} draws random numbers")
    if any(tensor.dim() or kind in INDEXING or kind is aten.copy_ for tensor in on_host):
        refuse_in_capture(f"{kind} copies an index or a value from the host")


def _layouts_of_result(operation, args, kwargs):
    """The result as tensors without data."""
    kwargs = {name: value for name, value in kwargs.items() if name != "generator"}  # nothing is drawn for them
    key = operation, repr(tree_map_only(torch.Tensor, lambda x: (x.shape, x.stride(), x.dtype), (args, kwargs)))
    if key not in _result_layouts:
        args, kwargs = tree_map_only(torch.Tensor, _without_data, (args, kwargs))
        if "device" in kwargs:
            kwargs["device"] = torch.device("meta")
        _result_layouts[key] = operation(*args, **kwargs)
    return _result_layouts[key]


def _without_data(tensor):
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")


def _written_arguments(operation, args, kwargs):
    """What an operation that works in place returns."""
    schema = operation._schema
    given = dict(zip((argument.name for argument in schema.arguments), args, strict=False)) | kwargs
    written = [given[each.name] for each in schema.arguments if each.alias_info and each.alias_info.is_write]
    if not schema.returns:
        return None
    return written[0] if len(schema.returns) == 1 else tuple(written)


def _run_into(targets, operation, args, kwargs):
    for target, result in zip(targets, tensors_in([operation(*args, **kwargs)]), strict=True):
        target.copy_(result)


def _at_address(storage, like):
    """A tensor with the layout of `like` in the memory of `storage`, which it does not keep alive."""
    memory = torch._C._construct_storage_from_data_pointer(storage.data_ptr(), CPU, storage.nbytes())
    return torch.empty(0, dtype=like.dtype, device=CPU).set_(memory, like.storage_offset(), like.shape, like.stride())
