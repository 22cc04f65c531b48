"""Sees every call of torch, refuses what CUDA refuses, and marks the results that CUDA would keep on the device."""

import torch
from torch.overrides import TorchFunctionMode, _get_current_function_mode
from torch.utils._device import DeviceContext, _device_constructors

from pretend_cuda import generators, graphs, streams
from pretend_cuda.memory import CPU, CUDA, allocations, names_cuda, on_device, put_on_device, tensors_in

DEVICE_PROPERTIES = {"device": CUDA, "is_cuda": True, "is_cpu": False}
DEVICE_BLIND = {
    *("size", "dim", "numel", "stride", "data_ptr", "untyped_storage", "is_contiguous", "__len__", "__set__"),
    *("device", "_parse_to", "_has_compatible_shallow_copy_type", "is_set_to", "result_type"),
}
# A tensor among their arguments is only a number.
FACTORIES = {"arange", "linspace", "zeros", "ones", "empty", "full", "eye", "rand", "randn", "randint", "randperm"}
# Their other tensors give only a shape or a number.
FOLLOW_THE_FIRST = {
    *("view", "view_as", "reshape", "reshape_as", "expand", "expand_as", "repeat", "narrow", "split"),
    *("new_zeros", "new_ones", "new_empty", "new_full"),
}
NO_HOST_SCALARS = {"cat", "stack"}
READS_BACK = {"item", "tolist", "equal", "allclose", "__bool__", "__int__", "__float__", "__index__"}
IN_PLACE_OPERATORS = {f"__{name}__" for name in ("setitem", "iadd", "isub", "imul", "idiv", "itruediv", "iand", "ior")}
TF32_DROPPED_BITS = 13
DRAWS = {
    *("rand", "randn", "randint", "randperm", "rand_like", "randn_like", "randint_like", "multinomial", "normal"),
    *("bernoulli", "poisson", "normal_", "uniform_", "exponential_", "bernoulli_", "random_", "kaiming_uniform_"),
}


class DeviceRules(TorchFunctionMode):
    """Each thread needs one. While it handles a call, torch has switched it off, and every tensor says cpu."""

    enforced = False

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = getattr(function, "__name__", ""), dict(kwargs or {})
        if name in DEVICE_BLIND or not DeviceRules.enforced:
            return function(*args, **kwargs)
        if name == "__get__":
            attribute = getattr(function.__self__, "__name__", "")
            if attribute in DEVICE_PROPERTIES and on_device(args[0]):
                return DEVICE_PROPERTIES[attribute]
            return function(*args)
        return SPECIAL.get(name, _compute)(function, name, args, kwargs)


def _compute(function, name, args, kwargs):
    tensors = tensors_in((*args, *kwargs.values()))
    on_host = [tensor for tensor in tensors if not on_device(tensor)]
    reads_device = len(on_host) < len(tensors)
    device = _take_device(function, kwargs)
    if device is not None:
        to_device = device
    elif name in FACTORIES:
        to_device = False
    elif name in FOLLOW_THE_FIRST:
        to_device = on_device(tensors[0])
    else:
        to_device = reads_device
        if reads_device and on_host:
            _check_host_operands(name, on_host, written=_written(name, args, kwargs))
    if reads_device and not to_device and name in FACTORIES | FOLLOW_THE_FIRST:
        graphs.refuse_in_capture(f"{name} reads a number from the device")
    if name in DRAWS and (generator := generators.for_draw(kwargs.get("generator"), to_device)):
        kwargs["generator"] = generator
    if not to_device:
        return function(*args, **kwargs)
    return _on_the_device(function, args, kwargs, on_host)


def _on_the_device(function, args, kwargs, on_host=()):
    with graphs.recording():
        result = function(*args, **kwargs)
    for tensor in tensors_in([result]):
        if not any(torch._C._is_alias_of(tensor, operand) for operand in on_host):
            put_on_device(tensor)
    name = getattr(function, "__name__", "")
    written = _written(name, args, kwargs)
    operands = allocations([args, kwargs])
    made = [each for each in allocations([result]) if each not in operands]
    if made or written or name in READS_BACK:  # and not for a view
        graphs.use(operands, [*allocations(written), *made])
    if name in READS_BACK:
        streams.finish()
    return result


def _take_device(function, kwargs):
    """Whether the call asks for the device, or None if it names none. Leaves `kwargs` fit for a CPU."""
    kwargs.pop("pin_memory", None)
    device = kwargs.get("device")
    if device is None:
        outer = _get_current_function_mode()  # as in `with torch.device("cuda")`
        if not (isinstance(outer, DeviceContext) and function in _device_constructors()):
            return None
        device = outer.device
    if names_cuda(device):
        kwargs["device"] = CPU
        return True
    return False


def _written(name, args, kwargs):
    in_place = name in IN_PLACE_OPERATORS or (name.endswith("_") and not name.endswith("__"))
    return tensors_in([args[:1] if in_place else (), kwargs.get("out")])


def _check_host_operands(name, on_host, written):
    """CUDA takes a host tensor of no dimensions as a number, but cannot write to it."""
    if name in NO_HOST_SCALARS or any(tensor.dim() for tensor in on_host) or not all(map(on_device, written)):
        raise _mix_up(name)


def _mix_up(name):
    return RuntimeError(
        f"Expected all tensors to be on the same device, but found at least two devices, cuda:0 and cpu! (in {name})"
    )


def _transfer(tensor, to_device, copy=False, **conversion):
    """`conversion` is a dtype and a memory format."""
    crosses = to_device != on_device(tensor)
    if crosses:
        graphs.refuse_in_capture("a copy from the host" if to_device else "a copy to the host")
    options = {"copy": copy or crosses, **conversion}
    result = _on_the_device(torch.Tensor.to, (tensor,), options) if to_device else tensor.to(**options)
    if crosses:
        _wait_for_copy(tensor)
    return result


def _wait_for_copy(source):
    graphs.use(allocations([source]), [])
    streams.finish()


def _to(function, name, args, kwargs):
    tensor, *target = args
    copy = kwargs.pop("copy", False)
    device, dtype, _, memory_format = torch._C._nn._parse_to(*target, **kwargs)
    if target and isinstance(target[0], torch.Tensor) and on_device(target[0]):
        device = CUDA
    if device is not None and device.type == "meta":
        return function(*args, **kwargs)
    to_device = on_device(tensor) if device is None else names_cuda(device)
    return _transfer(tensor, to_device, copy, dtype=dtype, memory_format=memory_format or torch.preserve_format)


def _from_data(function, name, args, kwargs):
    """torch.tensor and its like, whose data is a tensor, or else lies on the host."""
    to_device = _take_device(function, kwargs)
    data = args[-1] if args else kwargs.get("data")
    if to_device is None and name == "new_tensor":
        to_device = on_device(args[0])
    if isinstance(data, torch.Tensor) and (to_device or on_device(data)):
        return _transfer(data, to_device is not False, name in ("tensor", "new_tensor"), dtype=kwargs.get("dtype"))
    if any(map(on_device, tensors_in([data]))):
        graphs.refuse_in_capture(f"{name} reads numbers from the device")
    result = function(*args, **kwargs)
    return _transfer(result, True) if to_device else result


def _copy(function, name, args, kwargs):
    target, source = args[:2]
    crosses = isinstance(source, torch.Tensor) and on_device(target) != on_device(source)
    if crosses:
        graphs.refuse_in_capture("a copy between the host and the device")
    result = _on_the_device(function, args, kwargs) if on_device(target) else function(*args, **kwargs)
    if crosses:
        _wait_for_copy(source)
    return result


def _index(function, name, args, kwargs):
    """The host may index the device, but not the reverse. A slice may be assigned from either side."""
    tensor, index, *value = args
    indices = [each for each in tensors_in([index]) if each.dim()]
    values = [each for each in value if isinstance(each, torch.Tensor)]
    if not on_device(tensor) and any(map(on_device, indices)):
        raise RuntimeError("indices should be either on cpu or on the same device as the indexed tensor (cpu)")
    if indices and any(each.dim() and on_device(each) != on_device(tensor) for each in values):
        raise _mix_up("index_put")
    if on_device(tensor):
        return _on_the_device(function, args, kwargs)
    if any(map(on_device, tensors_in([index, values]))):
        graphs.refuse_in_capture("a copy to the host")
    return function(*args)


def _host_only(function, name, args, kwargs):
    if not on_device(args[0]):
        return function(*args, **kwargs)
    if kwargs.get("force"):
        return function(_transfer(args[0], False), **kwargs)
    raise TypeError("can't convert cuda:0 device type tensor to numpy. Use Tensor.cpu() to copy it to the host first.")


def _waits_for_device(function, name, args, kwargs):
    """These read the device without an operation that a capture would see as a read."""
    if any(map(on_device, tensors_in(args))):
        graphs.refuse_in_capture(f"{name} reads from the device")
    return _compute(function, name, args, kwargs)


def _matrix_product(function, name, args, kwargs):
    if any(on_device(each) and not (each.is_floating_point() or each.is_complex()) for each in tensors_in(args)):
        raise NotImplementedError(f"{name} is not implemented for integers on CUDA")
    if any(map(on_device, tensors_in(args))):
        graphs.use_workspace()
        if torch.backends.cuda.matmul.fp32_precision == "tf32":
            first = 1 if name == "addmm" else 0
            args = (*args[:first], *map(_as_tf32, args[first : first + 2]), *args[first + 2 :])
    return _compute(function, name, args, kwargs)


def _as_tf32(factor):
    def rounded(x):
        scaled = x * (2**TF32_DROPPED_BITS + 1)  # Veltkamp's splitting, which keeps a NaN
        return scaled.sub_(scaled - x)

    return _on_the_device(rounded, (factor,), {}) if on_device(factor) and factor.dtype == torch.float32 else factor


def _pin_memory(function, name, args, kwargs):
    if on_device(args[0]):
        raise RuntimeError("cannot pin a CUDA tensor: only dense CPU tensors can be pinned")
    return args[0].clone()


SPECIAL = {
    "to": _to,
    "cpu": lambda function, name, args, kwargs: _transfer(args[0], False),
    "cuda": lambda function, name, args, kwargs: _transfer(args[0], True),
    "type_as": lambda function, name, args, kwargs: _transfer(args[0], on_device(args[1]), dtype=args[1].dtype),
    "get_device": lambda function, name, args, kwargs: 0 if on_device(args[0]) else -1,
    "copy_": _copy,
    "pin_memory": _pin_memory,
    "record_stream": lambda function, name, args, kwargs: None,
    **dict.fromkeys(["matmul", "__matmul__", "mm", "bmm", "mv", "addmm", "linear"], _matrix_product),
    **dict.fromkeys(["tensor", "as_tensor", "asarray", "new_tensor"], _from_data),
    **dict.fromkeys(["__getitem__", "__setitem__"], _index),
    **dict.fromkeys(["numpy", "__array__"], _host_only),
    **dict.fromkeys(["tolist", "istft", "__repr__"], _waits_for_device),
}
