"""A gate is written as a person would write it: a table for each clause, and patterns in single quotes."""

from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Item

from reflection_guard.gates.format import Gate, load_gate

_ONE_LINE = 80


def _item(value: Any) -> Item:
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({key: _item(inner) for key, inner in value.items()})
        return table
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(_item, value))
        return array.multiline(len(array.as_string()) > _ONE_LINE)
    if isinstance(value, str):
        # tomlkit writes an escape character in a way that only TOML 1.1 reads.
        text = value.replace("\x1b", "\ufffd")
        return tomlkit.string(text, literal="\\" in text and "'" not in text and text.isprintable())
    item: Item = tomlkit.item("" if value is None else value)
    return item


def _table(entries: dict[str, Any], *, unwrap: bool) -> Item:
    table = tomlkit.table()
    for key, value in entries.items():
        table[key] = _item(value[0] if unwrap and isinstance(value, list) and len(value) == 1 else value)
    return table


def dump_gate(gate: Gate) -> str:
    data: dict[str, Any] = {"message": gate.message, "action": gate.action} | gate.model_dump(exclude_defaults=True)
    document = tomlkit.document()
    for key, value in data.items():
        if key in ("when", "unless"):
            document[key] = tomlkit.aot()
            for clause in value:
                document[key].append(_table(clause, unwrap=True))
        elif key != "examples":
            document[key] = _item(value)
        elif value:
            document[key] = _table(value, unwrap=False)
    return tomlkit.dumps(document)


def with_scope(source: str, project: str | None) -> str:
    """Return the gate's text with its scope, which the store keeps apart from it. Comments and layout stay."""
    gate = load_gate(source)
    if (gate.project or None) == project:
        return source
    try:
        document = tomlkit.parse(source.lstrip("\ufeff"))
    except TOMLKitError:
        return dump_gate(gate.but(project=project))
    for key in [key for key in document if key.lower() == "project"]:
        del document[key]
    if project:
        document["project"] = project
    return tomlkit.dumps(document)
