"""Every installer places, renews and removes its shim's files in the same way."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reflection_guard import hosts
from reflection_guard.errors import GuardError
from reflection_guard.hosts.hooks.commented_json import settings_in
from reflection_guard.hosts.hooks.dialect import Hook
from reflection_guard.records import UNCHECKED, ToolAnswer
from reflection_guard.shipped_files import shipped
from reflection_guard.text.files import read_text, write_whole
from reflection_guard.text.redact import SECRETS
from reflection_guard.workspace import Workspace

if TYPE_CHECKING:
    from reflection_guard.settings import Settings

ID = "reflection-guard"
LINK = "link.json"
_REASON = "reflection-guard could not check this call against the gates. Run `reflection-guard doctor` in a terminal."
_PACKAGES = Path(__file__).parents[2]


def checker_command(workspace: Workspace) -> list[str]:
    return [sys.executable, "-P", "-m", "reflection_guard.standby", str(workspace.root)]


def manifest() -> dict[str, Any]:
    return settings_in(shipped("plugin.json"))


def link_of(folder: Path) -> dict[str, Any]:
    """Read what an earlier install wrote, if anything."""
    return settings_in(folder / LINK)


def place(
    folder: Path, files: dict[str, str], workspace: Workspace, settings: "Settings", host: str, more: dict[str, Any]
) -> None:
    """Write the shim's files, and all that it needs to find, start and spool for the daemon.

    A hook may run meanwhile, so each file must come after those that it uses.
    """
    link = {
        "host": host,
        "workspace": str(workspace.root),
        "socket": str(workspace.socket),
        "queue": str(workspace.queue),
        "snapshot": str(workspace.snapshot),
        "start": [sys.executable, "-P", "-m", "reflection_guard", "--workspace", str(workspace.root), "serve"],
        "check": checker_command(workspace),
        # A hook starts Python without its site packages, and adds these only when it must check a call itself.
        "path": [str(_PACKAGES), *(entry for entry in sys.path if entry.endswith(("site-packages", "dist-packages")))],
        "skip": settings.skip_sessions,
        "version": manifest()["version"],
        "files": sorted({LINK, "secrets.json", *files, *_our_files(folder)}),
        "undecided": _answer_when_undecided(host),
    }
    workspace.prepare()
    (folder / ".told").unlink(missing_ok=True)
    unfinished = json.dumps(more | link | {"version": "0"})  # if this is cut short, the daemon does it again
    for name, text in ({LINK: unfinished, "secrets.json": read_text(SECRETS)} | files).items():
        write_whole(folder / name, text)
    write_whole(folder / LINK, json.dumps(more | link, indent=2))


def _answer_when_undecided(name: str) -> str:
    """Return what the shim says by itself if even the checker fails."""
    host = hosts.find(name)
    answer = ToolAnswer(action="ask" if not host or host.asks else "block", reason=_REASON, gate=UNCHECKED)
    if not (host and host.dialect):
        return answer.model_dump_json()
    event = next(event for event, moment in host.dialect.events.items() if moment == "tool")
    return host.dialect.tool_output(Hook(hook_event_name=event, session_id=""), answer)


def renew_shims(workspace: Workspace, settings: "Settings") -> list[str]:
    """Bring this workspace's shims up to this release, and return lines for the owner. No host's settings change."""
    lines = []
    for host in hosts.every():
        link = link_of(host.installer.folder()) if host.installer else {}
        if not (host.installer and link.get("queue") == str(workspace.queue) and _suits_this_python(link)):
            continue
        try:
            if link.get("version") != manifest()["version"]:
                host.installer.renew(workspace, settings, link)
                lines += [f"The shim in {host.title} was renewed. {host.restart}"] if host.restart else []
        except (GuardError, OSError) as error:
            lines.append(f"The shim in {host.title} is out of date ({error}). Run `reflection-guard install` again.")
    return lines


def _suits_this_python(link: dict[str, Any]) -> bool:
    """A hook's command stays as it is, so the Python that it names must be able to load our packages."""
    ours = f"python{sys.version_info.major}.{sys.version_info.minor}"
    return link.get("start", [""])[0] == sys.executable or any(ours in entry for entry in link.get("path", ()))


def _our_files(folder: Path) -> list[str]:
    """Name the files that we put there. An earlier release kept no list, and took the whole folder for its own."""
    link = link_of(folder)
    return link.get("files") or [file.name for file in folder.glob("*") if link and file.is_file()]


def remove(folder: Path) -> list[str]:
    if not (folder / LINK).exists():
        return []
    left_by_the_shim = [file.name for file in folder.glob(".*") if file.is_file()]
    for name in (LINK, *_our_files(folder), *left_by_the_shim):
        (folder / name).unlink(missing_ok=True)
    shutil.rmtree(folder / "__pycache__", ignore_errors=True)
    try:
        folder.rmdir()
    except OSError:
        return [f"Removed our files from {folder}"]
    return [f"Removed {folder}"]


def run(program: str, *arguments: str) -> str:
    """Run one of the host's own commands."""
    try:
        done = subprocess.run(
            [program, *arguments], capture_output=True, text=True, timeout=180, stdin=subprocess.DEVNULL, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise GuardError(f"Can't run {program}: {error}") from error
    if done.returncode:
        raise GuardError(f"`{program} {' '.join(arguments[:2])}` failed: {(done.stderr or done.stdout).strip()[-600:]}")
    return done.stdout
