"""The installer puts the shim into OpenClaw, and grants what it needs with OpenClaw's own commands."""

import json
import os
import re
import shlex
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reflection_guard.errors import GuardError
from reflection_guard.hosts import shims
from reflection_guard.hosts.host import Check
from reflection_guard.text.files import read_text
from reflection_guard.workspace import Workspace

if TYPE_CHECKING:
    from reflection_guard.settings import Settings

_ENTRY = f"plugins.entries.{shims.ID}"
# An older gateway may run our prompt hook before it knows whose turn it is. Told this, it refuses to load us.
_OLDEST = "2026.9.6"
_GRANTS = {f"{_ENTRY}.enabled": True, f"{_ENTRY}.hooks.allowConversationAccess": True}
_UNDER_A_CLI = (
    "OpenClaw: with the claude-cli runtime no reply can be sent back, so reply gates that revise don't hold, and the "
    "critic's findings come with the next turn. In the web chat and over HTTP no reply is rewritten, and over HTTP no "
    "lesson is shown. Tool gates and learning hold everywhere."
)


def openclaw_state() -> Path:
    if named := os.environ.get("OPENCLAW_STATE_DIR"):
        return Path(named).expanduser()
    home = Path(os.environ.get("OPENCLAW_HOME") or Path.home()).expanduser()
    profile = os.environ.get("OPENCLAW_PROFILE", "default")
    return home / (".openclaw" if profile in ("", "default") else f".openclaw-{profile}")


def usual_workspace() -> Path:
    """Give the folder that OpenClaw works in unless its settings name another."""
    return Path(os.environ.get("OPENCLAW_WORKSPACE_DIR") or openclaw_state() / "workspace")


def folder() -> Path:
    return openclaw_state() / "extensions" / shims.ID


def registration() -> Path:
    return Path(os.environ.get("OPENCLAW_CONFIG_PATH") or openclaw_state() / "openclaw.json").expanduser()


def _setting(path: str) -> Any:
    """Read it from the file if that is plain JSON, which is quick; else ask OpenClaw, which also reads JSON5."""
    file = registration()
    if not file.exists():
        return None
    try:
        value = json.loads(text := read_text(file))
        if "$include" not in text:
            for key in path.split("."):
                value = value.get(key) if isinstance(value, dict) else None
            return value
    except ValueError:
        pass
    try:
        return json.loads(shims.run("openclaw", "config", "get", path, "--json"))
    except (GuardError, ValueError):
        return None


def default_workspace() -> Workspace:
    """Give the default agent's workspace."""
    agents = _setting("agents") or {}
    listed = agents.get("list") or [{"id": name} | entry for name, entry in (agents.get("entries") or {}).items()]
    chosen: dict[str, Any] = next((agent for agent in listed if agent.get("default")), listed[0] if listed else {})
    named = chosen.get("workspace") or (agents.get("defaults") or {}).get("workspace")
    return Workspace(named or usual_workspace())


def renew(workspace: Workspace, settings: "Settings", link: dict[str, Any]) -> None:
    manifest = shims.manifest()
    files = {file.name: read_text(file) for file in (Path(__file__).parent / "shim").glob("*.js")}
    package = {"name": manifest["id"], "version": manifest["version"], "private": True, "type": "module"}
    package["openclaw"] = {"extensions": ["./index.js"], "compat": {"pluginApi": f">={_OLDEST}"}}
    plugin = {key: manifest[key] for key in ("id", "name", "version", "description")}
    plugin["activation"] = {"onStartup": True}
    plugin["configSchema"] = {"type": "object", "additionalProperties": False, "properties": {}}
    files["package.json"] = json.dumps(package, indent=2)
    files["openclaw.plugin.json"] = json.dumps(plugin, indent=2)
    shims.place(folder(), files, workspace, settings, "openclaw", link)


def install(workspace: Workspace, settings: "Settings") -> list[str]:
    grants: dict[str, Any] = dict(_GRANTS)
    allowed = _setting("plugins.allow")
    if allowed and shims.ID not in allowed:
        grants["plugins.allow"] = [*allowed, shims.ID]
    renew(workspace, settings, {"defaultWorkspace": str(default_workspace().root)})
    changes = [f"Put the plugin in {folder()}"]
    if not shutil.which("openclaw"):
        commands = [f"  openclaw config set {path} {shlex.quote(json.dumps(value))}" for path, value in grants.items()]
        return [*changes, "NOT ENABLED YET: `openclaw` is not on the PATH. Where it is, run:", *commands]
    batch = [{"path": path, "value": value} for path, value in grants.items()]
    shims.run("openclaw", "config", "set", "--batch-json", json.dumps(batch))
    changes += [f"Set {path} to {json.dumps(value)}" for path, value in grants.items()]
    changes += _too_old()
    return [*changes, "The plugin can now read your conversations. Restart the gateway: `openclaw gateway restart`."]


def uninstall() -> list[str]:
    changes = []
    if shutil.which("openclaw"):
        if _setting(_ENTRY) is not None:
            shims.run("openclaw", "config", "unset", _ENTRY)
            changes.append(f"Unset {_ENTRY}")
        # An empty list would allow every plugin, so one that names only ours stays.
        allowed = _setting("plugins.allow") or []
        if shims.ID in allowed and (others := [name for name in allowed if name != shims.ID]):
            shims.run("openclaw", "config", "set", "plugins.allow", json.dumps(others), "--strict-json")
            changes.append("Took it out of plugins.allow")
    elif _setting(_ENTRY) is not None:
        changes.append(f"`openclaw` is not on the PATH. Where it is, run: openclaw config unset {_ENTRY}")
    changes += shims.remove(folder())
    return [*changes, "Restart the gateway: `openclaw gateway restart`."] if changes else []


def _too_old() -> list[str]:
    """OpenClaw notes its version in its settings whenever it writes them."""
    version = str(_setting("meta.lastTouchedVersion") or _OLDEST)
    if list(map(int, re.findall(r"\d+", version))) >= list(map(int, _OLDEST.split("."))):
        return []
    return [
        f"OpenClaw {version} refuses the plugin, which needs {_OLDEST}, so no gate holds there. Run `openclaw update`."
    ]


def check() -> list[Check]:
    if too_old := _too_old():
        return [Check(False, line) for line in too_old]
    entry = _setting(_ENTRY) or {}
    allowed = _setting("plugins.allow")
    if not entry.get("enabled") or (allowed and shims.ID not in allowed):
        return [Check(False, "OpenClaw: the plugin is not enabled. Run `install openclaw` again.")]
    if not (entry.get("hooks") or {}).get("allowConversationAccess"):
        return [
            Check(False, "OpenClaw: allowConversationAccess is off, so it sees no turns. Run `install openclaw` again.")
        ]
    checks = [Check(True, "OpenClaw: the plugin is enabled and may read conversations.")]
    if not _setting("commands.ownerAllowFrom"):
        text = (
            "OpenClaw: commands.ownerAllowFrom is empty, so nobody in a chat channel counts as the owner and "
            "nothing is learnt there."
        )
        checks.append(Check(False if _setting("channels") else None, text))
    if '"claude-cli' in json.dumps([_setting("agents"), _setting("models")]):
        checks.append(Check(None, _UNDER_A_CLI))
    return checks
