"""Writes the parts of the docs that come from the code. `make docs` runs it, and a test fails if they differ."""

import dataclasses
import inspect
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from reflection_guard import hosts
from reflection_guard.cli.app import command
from reflection_guard.hosts.host import Abilities
from reflection_guard.settings import Settings

DOCS = Path(__file__).parent
_GENERATED = re.compile(r"(?<=<!-- Written by `make docs`. -->\n).*?(?=<!-- End of what it writes. -->)", re.DOTALL)


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [head, ["---"] * len(head), *rows]
    return "".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |\n" for line in lines)


def _spelt(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} = {list(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def _default(value: object) -> str:
    return f"`{_spelt(value)}`" if value is not None and _spelt(value) else ""


def settings() -> str:
    rows = ([f"`{name}`", _default(one.default), one.description or ""] for name, one in Settings.model_fields.items())
    return _table(["Setting", "Default", "Meaning"], rows)


def abilities() -> str:
    live = [host for host in hosts.every() if host.abilities]
    rows = (
        [field.metadata["row"], *(getattr(host.abilities, field.name) for host in live)]
        for field in dataclasses.fields(Abilities)
    )
    return _table(["", *(host.title for host in live)], rows)


def _is_argument(parameter: Any) -> bool:
    return bool(parameter.param_type_name == "argument")


def _usage(parameter: Any) -> str:
    value = parameter.metavar or parameter.name.upper()
    if _is_argument(parameter):
        value = value.strip("[].") + "..." * (parameter.nargs == -1)
        return value if parameter.required else f"[{value}]"
    flags = ", ".join((*parameter.opts, *parameter.secondary_opts))
    return flags if parameter.is_flag else f"{flags} {value}"


def _with_those_under_it(one: Any, name: str) -> Iterator[tuple[Any, str]]:
    yield one, name
    for word, inner in getattr(one, "commands", {}).items():
        if not inner.hidden:
            yield from _with_those_under_it(inner, f"{name} {word}")


def _is_json(parameter: Any) -> bool:
    return "--json" in parameter.opts


def _section(one: Any, name: str) -> Iterator[str]:
    parameters = [parameter for parameter in one.params if not (parameter.hidden or _is_json(parameter))]
    title = " ".join([name, *(_usage(parameter) for parameter in parameters if _is_argument(parameter))])
    yield f"{'##' if name.count(' ') < 2 else '###'} `{title}`\n"
    if one.help:
        yield inspect.cleandoc(one.help) + "\n"
    lines = ""
    for parameter in parameters:
        default = "" if parameter.default is False else _default(parameter.default)
        about = " ".join(filter(None, [parameter.help, default and f"The default is {default}."]))
        if about or not _is_argument(parameter):
            lines += f"- `{_usage(parameter)}`{about and ': '}{about}\n"
    if lines:
        yield lines


def commands() -> str:
    every = list(_with_those_under_it(command, "reflection-guard"))
    plain = " and ".join(f"`{name}`" for one, name in every if not any(map(_is_json, one.params)))
    about_json = (
        f"Every command but {plain} takes `--json`, and then prints only JSON.\n"
        'An error goes to standard error as `{"error": …}`.\n'
    )
    return "\n".join([about_json, *(part for one, name in every for part in _section(one, name))])


PAGES = {"reference/commands.md": commands, "reference/settings.md": settings, "start/install.md": abilities}


def up_to_date(page: str) -> str:
    text, places = _GENERATED.subn(lambda _: f"\n{PAGES[page]()}\n", (DOCS / page).read_text("utf-8"))
    if places != 1:
        raise SystemExit(f"docs/{page} has lost the two comments around its generated part. Put them back.")
    return text


if __name__ == "__main__":
    for page in PAGES:
        (DOCS / page).write_text(up_to_date(page), "utf-8")
