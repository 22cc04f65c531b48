"""Reads what a pydantic field declares, so that flags, MCP arguments and manifest columns need not repeat it."""

import inspect
from collections.abc import Callable, Mapping
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic.fields import FieldInfo


class Flag:
    """Marks a family's option as a flag of the named commands."""

    def __init__(self, *commands: str) -> None:
        self.commands = commands


def flag_name(field_name: str) -> str:
    return "--" + field_name.replace("_", "-")


def is_flag_of(field: FieldInfo, command: str) -> bool:
    return any(isinstance(mark, Flag) and command in mark.commands for mark in field.metadata)


def value_type(field: FieldInfo) -> Any:
    """Return the type of a value that is given: `int` for a field of `int | None`."""
    annotation: Any = field.annotation
    if get_origin(annotation) in (Union, UnionType):
        [annotation] = [member for member in get_args(annotation) if member is not NoneType]
    if get_origin(annotation) is Annotated:
        annotation = get_args(annotation)[0]
    return annotation


def bounds(field: FieldInfo) -> tuple[float, float]:
    """Return the lowest and highest value of a field that is declared with `ge` and `le`."""
    [low] = [mark.ge for mark in field.metadata if hasattr(mark, "ge")]
    [high] = [mark.le for mark in field.metadata if hasattr(mark, "le")]
    return low, high


def range_text(field: FieldInfo) -> str:
    low, high = bounds(field)
    return f"{low:g} to {high:g}"


def describe(field: FieldInfo) -> str:
    """Return a field's description, with the range of a setting whose default is the model's."""
    if field.default is None and field.metadata and value_type(field) in (int, float):
        return f"{field.description} From {range_text(field)}."
    return field.description or ""


def replace_parameter(function: Callable[..., Any], name: str, annotations: Mapping[str, Any]) -> None:
    """Change the signature that typer and the MCP SDK read: `name` gives way to one parameter per annotation.

    All parameters become keyword-only, which is how both call a function. The new ones default to None.
    """
    signature = inspect.signature(function)
    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = []
    for parameter in signature.parameters.values():
        if parameter.name == name:
            parameters += [
                inspect.Parameter(new_name, keyword, default=None, annotation=annotation)
                for new_name, annotation in annotations.items()
            ]
        else:
            parameters.append(parameter.replace(kind=keyword))
    vars(function)["__signature__"] = signature.replace(parameters=parameters)
    function.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
