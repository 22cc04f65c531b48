"""Lists the command line and the Python API. Run with the released package, it wrote data/surface.json."""

import dataclasses
import inspect
import json

import typer

import kitten_speech
from kitten_speech.cli import app, qualify


def command_line():
    """For each command, its flags with their choices, and its arguments by position."""
    commands = {}
    for name, command in typer.main.get_command(app).commands.items():
        flags, arguments = {}, []
        for parameter in command.params:
            if parameter.param_type_name == "argument":
                arguments.append({"required": parameter.required})
                continue
            choices = list(parameter.type_descriptor.choices or ()) or None
            for flag in parameter.opts:
                flags[flag] = {"choices": choices, "switch": parameter.is_flag, "repeatable": parameter.multiple}
        commands[name] = {"flags": flags, "arguments": arguments}
    [subcommands] = qualify._parser()._subparsers._group_actions
    for name, parser in subcommands.choices.items():
        flags = {
            flag: {"choices": action.choices and list(action.choices), "switch": action.nargs == 0, "repeatable": False}
            for action in parser._actions
            for flag in action.option_strings
        }
        arguments = [{"required": True} for action in parser._actions if not action.option_strings]
        commands[f"qualify.py {name}"] = {"flags": flags, "arguments": arguments}
    return commands


def python_api():
    """For each public class, its members. A method has its parameters, as the signature prints them."""
    api = {}
    for name in kitten_speech.__all__:
        owner = getattr(kitten_speech, name)
        if not inspect.isclass(owner):
            continue
        members = {field.name: [] for field in dataclasses.fields(owner)} if dataclasses.is_dataclass(owner) else {}
        for member, value in vars(owner).items():
            if member == "__init__" or not member.startswith("_"):
                parameters = inspect.signature(value).parameters.values() if callable(value) else ()
                members[member] = [f"{each.kind.name} {each.replace(annotation=each.empty)}" for each in parameters]
        api[name] = members
    return api


if __name__ == "__main__":
    print(json.dumps({"commands": command_line(), "api": python_api()}, indent=1))
