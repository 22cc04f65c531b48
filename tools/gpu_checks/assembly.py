"""Lets Triton's interpreter run the kernels' inline assembly, from the text that the compiler is given."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy as np
import triton.language as tl
from triton.runtime.interpreter import InterpreterBuilder, TensorHandle

from kitten_speech.models.kitten2.cuda.kernels import linear

OPERATIONS: dict[str, Any] = {"shl.b32": np.left_shift, "and.b32": np.bitwise_and}


@contextmanager
def interpreting_assembly() -> Iterator[None]:
    """Make the kernels take the branch that they take on a GPU."""
    with (
        patch.object(linear, "USE_ASSEMBLY", tl.constexpr(True)),
        patch.object(InterpreterBuilder, "create_inline_asm", _run),
    ):
        yield


def _run(builder: Any, text: str, constraints: str, values: list[Any], types: Any, is_pure: bool, pack: int) -> Any:
    if (constraints, pack) != ("=r,r", 4):
        raise NotImplementedError("only assembly from four bytes to four bytes can be interpreted")
    [packed] = values
    registers = {"$1": np.ascontiguousarray(packed.data).reshape(-1).view(np.uint32)}
    for statement in text.strip("; ").split(";"):
        operation, target, *sources = statement.replace(",", " ").split()
        operands = [registers[source] if source[0] == "$" else np.uint32(int(source, 0)) for source in sources]
        registers[target] = OPERATIONS[operation](*operands)
    result = TensorHandle(registers["$0"].view(np.int8).reshape(packed.data.shape), tl.int8)
    return SimpleNamespace(get_result=lambda index: result)
