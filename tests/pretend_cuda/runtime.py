"""What takes the place of `torch.cuda`'s functions."""

from contextlib import nullcontext
from types import SimpleNamespace

from pretend_cuda import generators, graphs, streams
from pretend_cuda.memory import Allocation, free_and_total, names_cuda, reset_peak
from pretend_cuda.rules import DeviceRules

PROPERTIES = SimpleNamespace(
    name="Pretend GPU",
    major=12,
    minor=1,
    is_integrated=1,
    multi_processor_count=48,
    warp_size=32,
    total_memory=free_and_total()[1],
)


def _always(value):
    return lambda *args, **kwargs: value


TORCH_CUDA = {
    # A module that was imported meanwhile may keep this function after the device has gone.
    "is_available": lambda: DeviceRules.enforced,
    "is_initialized": lambda: Allocation.peak > 0,
    "init": _always(None),
    "device_count": _always(1),
    "current_device": _always(0),
    "set_device": names_cuda,
    "device": nullcontext,
    "get_device_properties": _always(PROPERTIES),
    "get_device_name": _always(PROPERTIES.name),
    "get_device_capability": _always((PROPERTIES.major, PROPERTIES.minor)),
    "is_bf16_supported": _always(True),
    "synchronize": streams.synchronize,
    "Event": streams.Event,
    "Stream": streams.Stream,
    "stream": lambda stream: stream or nullcontext(),
    "current_stream": streams.current_stream,
    "default_stream": _always(streams.Stream(number=streams.DEFAULT)),
    "CUDAGraph": graphs.CUDAGraph,
    "graph": graphs.graph,
    "graph_pool_handle": graphs.Pool,
    "is_current_stream_capturing": lambda: streams.capturing() is not None,
    "memory_allocated": lambda device=None: Allocation.total,
    "memory_reserved": lambda device=None: Allocation.total,
    "max_memory_allocated": lambda device=None: Allocation.peak,
    "max_memory_reserved": lambda device=None: Allocation.peak,
    "reset_peak_memory_stats": lambda device=None: reset_peak(),
    "mem_get_info": lambda device=None: free_and_total(),
    "empty_cache": _always(None),
    "default_generators": (generators.default,),
    "manual_seed": generators.default.manual_seed,
    "manual_seed_all": generators.default.manual_seed,
    "initial_seed": generators.default.initial_seed,
    "get_rng_state": lambda device=None: generators.default.get_state(),
    "set_rng_state": lambda state, device=None: generators.default.set_state(state),
}
