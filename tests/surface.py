"""Lists what users can rely on. At a release: `python -m tests.surface > tests/releases/VERSION.txt`."""

import dataclasses
import inspect
from unittest import mock

import typer

import reflection_guard
from reflection_guard import reasoning
from reflection_guard.cli.app import app
from reflection_guard.daemon.routes import Routes
from reflection_guard.settings import Settings


def _commands(command, name):
    yield f"command {name}"
    arguments = [one for one in command.params if one.param_type_name == "argument"]
    yield from (f"argument {name} {place}" for place, _ in enumerate(arguments, 1))
    for option in command.params:
        if option not in arguments:
            yield from (f"flag {name} {flag}" for flag in (*option.opts, *option.secondary_opts))
    for word, inner in getattr(command, "commands", {}).items():
        yield from _commands(inner, f"{name} {word}")


def _python(thing, name):
    yield f"python {name}"
    ours = getattr(thing, "__module__", "").startswith("reflection_guard")
    if ours and inspect.isroutine(thing):
        for place, one in enumerate(inspect.signature(thing).parameters.values(), 1):
            yield f"parameter {name} {one.name}"
            if one.kind is one.POSITIONAL_OR_KEYWORD:
                yield f"parameter {name} {one.name} at {place}"
    elif ours and inspect.isclass(thing):
        fields = [field.name for field in dataclasses.fields(thing)] if dataclasses.is_dataclass(thing) else []
        for member in {*vars(thing), *fields, *getattr(thing, "model_fields", ())}:
            if member == "__init__" or not member.startswith(("_", "model_")):
                yield from _python(getattr(thing, member, None), f"{name}.{member}")


def surface():
    lines = {*_commands(typer.main.get_command(app), "reflection-guard")}
    lines |= {f"setting {name}" for name in Settings.model_fields}
    routes = Routes(mock.MagicMock())
    for where, token in (("socket", None), ("network", "token")):
        served = routes.application(token).router.routes()
        lines |= {f"route {route.method} {route.resource.canonical} on the {where}" for route in served}
    for module in (reflection_guard, reasoning):
        for name in module.__all__:
            lines |= {*_python(getattr(module, name), f"{module.__name__}.{name}")}
    return sorted(lines)


if __name__ == "__main__":
    print(*surface(), sep="\n")
