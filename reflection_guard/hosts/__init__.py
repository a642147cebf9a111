"""The hosts. Each is a folder whose `descriptor.py` holds all that we know of it."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, TypeVar

from reflection_guard.errors import GuardError

if TYPE_CHECKING:
    from reflection_guard.gates.builtin import Ours
    from reflection_guard.hosts.host import Host, Installer
    from reflection_guard.records import ResultRequest, ToolRequest
    from reflection_guard.workspace import Workspace

    Call = TypeVar("Call", ToolRequest, ResultRequest)

NAMES = ("openclaw", "claude-code", "hermes", "codex", "gemini-cli")


@cache
def _load(name: str) -> "Host":
    host: Host = import_module(f"{__name__}.{name.replace('-', '_')}.descriptor").HOST
    return host


def find(name: str) -> "Host | None":
    """None for an assistant that only uses the API."""
    return _load(name) if name in NAMES else None


def in_common_form(call: "Call") -> "Call":
    """Our own shims send a tool under the host's name for it."""
    if host := find(call.host):
        call.tool, call.args = host.common_form(call.tool, call.args)
    return call


def every() -> "list[Host]":
    return [_load(name) for name in NAMES]


def installers() -> "dict[str, Installer]":
    return {host.name: host.installer for host in every() if host.installer}


def to_install(name: str) -> "tuple[Host, Installer]":
    host = find(name.lower())
    if not (host and host.installer):
        raise GuardError(f"There is no host {name!r}. Choose from: {', '.join(installers())}.")
    return host, host.installer


def our_paths(workspace: "Workspace") -> "Ours":
    """For the built-in gate."""
    from reflection_guard.gates.builtin import Ours
    from reflection_guard.workspace import config_folder

    files = [workspace.database, config_folder(), *(installer.folder() for installer in installers().values())]
    return Ours([*map(str, files)], [str(installer.registration()) for installer in installers().values()])
