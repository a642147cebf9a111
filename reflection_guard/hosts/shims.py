"""What all the installers share."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reflection_guard.errors import GuardError
from reflection_guard.shipped_files import shipped
from reflection_guard.text.files import read_text, write_whole
from reflection_guard.text.redact import SECRETS
from reflection_guard.workspace import Workspace

if TYPE_CHECKING:
    from reflection_guard.settings import Settings

ID = "reflection-guard"
LINK = "link.json"
_PACKAGES = Path(__file__).parents[2]


def checker_command(workspace: Workspace) -> list[str]:
    return [sys.executable, "-P", "-m", "reflection_guard.standby", str(workspace.root)]


def manifest() -> dict[str, str]:
    found: dict[str, str] = json.loads(read_text(shipped("plugin.json")))
    return found


def link_of(folder: Path) -> dict[str, Any]:
    """What an earlier install wrote, if anything."""
    try:
        found: dict[str, Any] = json.loads(read_text(folder / LINK))
    except (GuardError, ValueError):
        return {}
    return found


def place(folder: Path, files: dict[str, str], workspace: Workspace, settings: "Settings", **more: Any) -> None:
    """The shim's files, and all that it needs to find, start and spool for the daemon."""
    link = {
        "workspace": str(workspace.root),
        "socket": str(workspace.socket),
        "queue": str(workspace.queue),
        "start": [sys.executable, "-P", "-m", "reflection_guard", "--workspace", str(workspace.root), "serve"],
        "check": checker_command(workspace),
        # A hook starts Python without its site packages, and adds these only when it must check a call itself.
        "path": [str(_PACKAGES), *(entry for entry in sys.path if entry.endswith(("site-packages", "dist-packages")))],
        "skip": settings.skip_sessions,
        "version": manifest()["version"],
    }
    workspace.prepare()
    (folder / ".told").unlink(missing_ok=True)
    for name, text in (files | {"secrets.json": read_text(SECRETS), LINK: json.dumps(link | more, indent=2)}).items():
        write_whole(folder / name, text)


def remove(folder: Path) -> list[str]:
    if not (folder / LINK).exists():
        return []
    shutil.rmtree(folder)
    return [f"Removed {folder}"]


def run(program: str, *arguments: str) -> str:
    """One of the host's own commands."""
    try:
        done = subprocess.run(
            [program, *arguments], capture_output=True, text=True, timeout=180, stdin=subprocess.DEVNULL, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise GuardError(f"Can't run {program}: {error}") from error
    if done.returncode:
        raise GuardError(f"`{program} {' '.join(arguments[:2])}` failed: {(done.stderr or done.stdout).strip()[-600:]}")
    return done.stdout
