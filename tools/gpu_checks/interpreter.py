"""Two ways to make Triton's interpreter quicker. Neither changes a result."""

from dataclasses import replace
from typing import Any

from triton.runtime import interpreter

from kitten_speech.models.kitten2.cuda.kernels import head, linear
from kitten_speech.verify.kitten2.standin.lm import Shape


def skip_needless_work() -> None:
    """Triton patches its language anew at each call in a kernel, and prepares overflow checks that it never makes."""
    builder = interpreter.interpreter_builder
    builder.options = replace(builder.options, sanitize_overflow=False)
    launch, patch = interpreter.GridExecutor.__call__, interpreter._patch_lang
    scopes: dict[str, Any] = {}

    def patch_once(function: Any) -> Any:
        if function.__module__ not in scopes:
            scopes[function.__module__] = patch(function)
        return scopes[function.__module__]

    def launch_afresh(*arguments: Any, **keywords: Any) -> None:
        scopes.clear()
        launch(*arguments, **keywords)

    interpreter.GridExecutor.__call__, interpreter._patch_lang = launch_afresh, patch_once


def use_large_blocks(shape: Shape) -> None:
    """Its time goes by the number of programs. Fewer and larger ones read and sum the same."""
    linear.BLOCK_ROWS = shape.hidden
    head.BLOCK_WEIGHTS = 1 << 20
