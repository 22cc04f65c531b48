"""Loads single modules of kittenml from their files. import-linter says who may use this."""

import functools
import importlib.util
from pathlib import Path
from types import ModuleType

from kitten_speech.system.packages import require_package


@functools.cache
def kittenml_module(name: str) -> ModuleType:
    """Load a module of `kittenml.kittentts2` from its file, since the package takes seconds to import."""
    require_package("kittenml", needed_by="text reference")
    package = importlib.util.find_spec("kittenml")
    assert package is not None and package.origin is not None
    path = Path(package.origin).parent / f"kittentts2/{name}.py"
    spec = importlib.util.spec_from_file_location(f"kittenml_{name}", path)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    vars(module)["print"] = lambda *words, **settings: None  # its one message quotes the text, and logs must not
    return module
