"""A gate's text with the scope in which it holds, which the store keeps apart from it."""

import tomlkit
from tomlkit.exceptions import TOMLKitError

from reflection_guard.gates.format import load_gate
from reflection_guard.gates.writing import dump_gate


def with_scope(source: str, project: str | None) -> str:
    """Comments and layout stay."""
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
