"""The installer puts the plugin into Hermes, and enables it with Hermes's own command."""

import json
import os
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

from pydantic import Field

from reflection_guard.hosts import shims
from reflection_guard.hosts.host import Check
from reflection_guard.records import Listed, Record
from reflection_guard.text.files import read_text
from reflection_guard.workspace import Workspace

if TYPE_CHECKING:
    from reflection_guard.settings import Settings

_HERE = Path(__file__).parent


class HermesOptions(Record):
    hermes_owners: Annotated[list[str], Listed] = Field(
        [], description="Who is the owner in Hermes's chat platforms, each as `platform:sender id`"
    )


def folder() -> Path:
    return Path(os.environ.get("HERMES_HOME") or Path.home() / ".hermes").expanduser() / "plugins" / shims.ID


def registration() -> Path:
    return folder().parents[1] / "config.yaml"


def renew(workspace: Workspace, settings: "Settings", link: dict[str, Any]) -> None:
    manifest = shims.manifest()
    described = {"name": manifest["id"], "version": manifest["version"], "description": manifest["description"]}
    files = {
        "plugin.yaml": "".join(f"{key}: {json.dumps(value)}\n" for key, value in described.items()),
        "__init__.py": read_text(_HERE / "plugin.py"),
        "link.py": read_text(_HERE.parent / "link.py"),
    }
    owners = cast(HermesOptions, settings).hermes_owners
    shims.place(folder(), files, workspace, settings, "hermes", {"owners": owners})


def install(workspace: Workspace, settings: "Settings") -> list[str]:
    renew(workspace, settings, {})
    placed = f"Put the plugin in {folder()}"
    if not shutil.which("hermes"):
        return [placed, f"NOT ENABLED YET: `hermes` is not on the PATH. Run `hermes plugins enable {shims.ID}`."]
    shims.run("hermes", "plugins", "enable", shims.ID)
    return [placed, f"Ran `hermes plugins enable {shims.ID}`", "It takes effect in Hermes's next session."]


def uninstall() -> list[str]:
    if folder().exists() and shutil.which("hermes"):
        shims.run("hermes", "plugins", "disable", shims.ID)
        return [f"Ran `hermes plugins disable {shims.ID}`", *shims.remove(folder())]
    return shims.remove(folder())


def check() -> list[Check]:
    config = registration()
    if not config.exists() or shims.ID not in read_text(config):
        return [Check(False, f"Hermes: the plugin is not enabled. Run `hermes plugins enable {shims.ID}`.")]
    return [Check(True, "Hermes: the plugin is in place.")]
