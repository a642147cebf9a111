"""Each host is a folder whose `descriptor.py` holds all that we know of it."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, TypeVar

from reflection_guard.errors import GuardError

if TYPE_CHECKING:
    from pathlib import Path

    from reflection_guard.gates.builtin import Protected
    from reflection_guard.hosts.host import Host, Installer, RuleFiles
    from reflection_guard.records import ResultRequest, ToolRequest
    from reflection_guard.workspace import Workspace

    Call = TypeVar("Call", ToolRequest, ResultRequest)

NAMES = ("openclaw", "claude-code", "hermes", "codex", "gemini-cli")


@cache
def _load(name: str) -> "Host":
    host: Host = import_module(f"{__name__}.{name.replace('-', '_')}.descriptor").HOST
    return host


def find(name: str) -> "Host | None":
    """Return None for an assistant that only uses the API."""
    return _load(name) if name in NAMES else None


def in_common_form(call: "Call") -> "Call":
    """Our own shims send a tool under the host's name for it."""
    if host := find(call.host):
        call.tool, call.args = host.common_form(call.tool, call.args)
    return call


def may_lend(name: str) -> bool:
    """Tell whether this host's model may be used. An assistant that offers one through the API has agreed itself."""
    host = find(name)
    return host.lending.lends() if host and host.lending else True


def every() -> "list[Host]":
    return [_load(name) for name in NAMES]


def logs() -> "list[Path]":
    """List where the hosts keep past conversations on this machine."""
    return [path for host in every() for path in host.logs()]


def rule_files() -> "dict[str, RuleFiles]":
    """Name the rule files of every host, and of two assistants that we have no shim for."""
    from reflection_guard.hosts.host import RuleFiles

    return {host.name: host.rule_files for host in every()} | {
        "cursor": RuleFiles((".cursorrules", ".cursor/rules/**/*.md*")),
        "copilot": RuleFiles((".github/copilot-instructions.md", ".github/instructions/**/*.instructions.md")),
    }


def installers() -> "dict[str, Installer]":
    return {host.name: host.installer for host in every() if host.installer}


def to_install(name: str) -> "tuple[Host, Installer]":
    if not (host := find(name.lower())):
        raise GuardError(f"There is no host {name!r}. Choose from: {', '.join(installers())}.")
    if not host.installer:
        raise GuardError(f"{host.title} has no installer, so it can only be learnt from or use the API.")
    return host, host.installer


def find_workspace(named: "Path | str | None" = None) -> "Workspace":
    """Give the workspace that is named, else the installed one, else a host's own, else one in the data folder."""
    from reflection_guard.workspace import Workspace, data_folder, installed_workspace

    if named:
        return Workspace(named)
    if installed := installed_workspace():
        return installed
    own = Workspace(data_folder())
    if own.database.exists():
        return own
    usual = (host.usual_workspace() for host in every() if host.usual_workspace)
    return next((Workspace(folder) for folder in usual if folder.is_dir()), own)


def protected(workspace: "Workspace") -> "Protected":
    """List the files and programs that the built-in gate guards."""
    from reflection_guard.gates.builtin import Protected
    from reflection_guard.workspace import config_folder

    files = [workspace.database, config_folder(), *(installer.folder() for installer in installers().values())]
    registrations = [str(installer.registration()) for installer in installers().values()]
    programs = sorted({name for host in every() for name in (host.name, host.program) if name})
    hooks_off = [host.hooks_off for host in every() if host.hooks_off]
    return Protected([*map(str, files)], registrations, programs, hooks_off)
