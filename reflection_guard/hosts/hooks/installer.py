"""The installer merges our hooks into a host's JSON settings, and takes only them out again."""

import re
import shlex
import sys
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reflection_guard.errors import GuardError
from reflection_guard.hosts import shims
from reflection_guard.hosts.hooks import commented_json
from reflection_guard.hosts.hooks.senders import Signs
from reflection_guard.hosts.host import Check
from reflection_guard.text.files import read_text, require_writable, rewrite, write_whole

if TYPE_CHECKING:
    from reflection_guard.settings import Settings
    from reflection_guard.workspace import Workspace

HOOK_SECONDS = 20
_HERE = Path(__file__).parent
# Every release has given the hook its socket, by which it is told from a script of the owner's with a like name.
_OUR_COMMAND = re.compile(rf"/{shims.ID}/hook\.py'? /tmp/{shims.ID}-\d+/\w+\.sock")


@dataclass(frozen=True)
class HookInstaller:
    name: str
    title: str
    file: Callable[[], Path]  # the host's settings; our folder goes beside them
    events: Mapping[str, str]  # each with its moment
    extras: Mapping[str, str] = field(default_factory=dict)  # files beside the settings, such as a command
    signs: Signs = field(default_factory=Signs)  # the dialect's

    def folder(self) -> Path:
        return self.file().with_name(shims.ID)

    def registration(self) -> Path:
        return self.file()

    def _parse(self, text: str) -> Any:
        return commented_json.strictly(text)

    def _entry(self, event: str, command: str) -> dict[str, Any]:
        return {"type": "command", "command": command, "timeout": HOOK_SECONDS}

    def _read(self) -> dict[str, Any]:
        file = self.file()
        try:
            settings = self._parse((read_text(file).strip() if file.exists() else "") or "{}")
        except ValueError as error:
            raise GuardError(
                f"{file} is not valid JSON ({error}). Mend it and try again; nothing was changed."
            ) from error
        hooks = settings.get("hooks", {}) if isinstance(settings, dict) else None
        if not isinstance(hooks, dict) or not all(isinstance(hooks.get(event, []), list) for event in self.events):
            raise GuardError(f"{file} doesn't have the shape of {self.title}'s settings. Nothing was changed.")
        return dict(settings)

    def _write(self, settings: dict[str, Any]) -> None:
        """Write in the owner's layout, but never with a byte-order mark, which some hosts can't read."""
        file = self.file()
        text = read_text(file) if file.exists() else ""
        crlf = file.exists() and b"\r\n" in file.read_bytes()
        rewrite(file, commented_json.changed(text, settings).replace("\n", "\r\n" if crlf else "\n"))

    def _as_found(self, settings: dict[str, Any]) -> dict[str, Any]:
        """Note what uninstalling can't tell from the file: whether we made it, and which empty parts were there."""
        hooks = settings.get("hooks", {})
        earlier = shims.link_of(self.folder())
        empty = [event for event in self.events if hooks.get(event) == []] + ["hooks"] * (settings.get("hooks") == {})
        absent = not self.file().exists()
        made = earlier.get("made_settings") or absent
        behind_a_link = earlier.get("made_behind_a_link") or (absent and self.file().is_symlink())
        return {
            "made_settings": made,
            "made_behind_a_link": behind_a_link,
            "were_empty": sorted({*empty, *earlier.get("were_empty", ())}),
        }

    def _our_extras(self) -> dict[Path, str]:
        """Give the files that we may write or remove: not a link, and not one that the owner wrote or changed."""
        files = {self.file().parent / name: text for name, text in self.extras.items()}
        return {
            file: text
            for file, text in files.items()
            if not file.is_symlink() and (not file.exists() or read_text(file) == text)
        }

    def renew(self, workspace: "Workspace", settings: "Settings", link: dict[str, Any]) -> None:
        sources = [_HERE / name for name in ("../link.py", "senders.py", "fallback.py", "lost.sh", "hook.py")]
        files = {file.name: read_text(file) for file in sources}
        files["hook.py"] = files["hook.py"].replace("NAME-OF-THE-HOST", self.name)
        ours = link | {"events": dict(self.events), "signs": self.signs}
        shims.place(self.folder(), files, workspace, settings, self.name, ours)

    def install(self, workspace: "Workspace", settings: "Settings") -> list[str]:
        require_writable(self.file())
        before = self._read()
        found = self._as_found(before)
        theirs = _without_ours(before, self.events, found["were_empty"])
        self.renew(workspace, settings, found)
        script = str(self.folder() / "hook.py")
        command = shlex.join([sys.executable, "-I", "-S", script, str(workspace.socket), self.name])
        lost = shlex.join(["sh", str(self.folder() / "lost.sh"), self.name])
        for event, moment in self.events.items():
            # Exit code 2 would block the owner's prompt or tool, and Python gives it if the script is gone.
            line = " || ".join([command, *([lost] if moment in ("turn", "tool") else []), "true"])
            # Ours keeps its place, since a host may trust each hook by its place in the list.
            groups = theirs.setdefault("hooks", {}).setdefault(event, [])
            place, _ = next(iter(places_of_ours(before.get("hooks", {}).get(event, []))), (len(groups), 0))
            groups.insert(place, {"hooks": [self._entry(event, line)]})
        self._write(theirs)
        extras = [self.file().parent / name for name in self.extras]
        ours = self._our_extras()
        for file, text in ours.items():
            write_whole(file, text, 0o644)
        return [
            *(f"Wrote {file}" if file in ours else f"Left your own {file} as it is" for file in extras),
            f"Put the hook in {self.folder()}",
            f"Added it to {self.file()} for {', '.join(self.events)}",
            f"It takes effect in {self.title}'s next session.",
        ]

    def uninstall(self) -> list[str]:
        settings = self._read()
        changes = []
        found = self._as_found(settings)
        if (theirs := _without_ours(settings, self.events, found["were_empty"])) != settings:
            self._write(theirs)
            we_made_it = found["made_behind_a_link" if self.file().is_symlink() else "made_settings"]
            if we_made_it and "".join(read_text(self.file()).split()) == "{}":
                self.file().resolve().unlink()  # a link is the owner's, and stays
            changes.append(f"Took our hooks out of {self.file()}")
        for file in filter(Path.exists, self._our_extras()):
            file.unlink()
            changes.append(f"Removed {file}")
        return changes + shims.remove(self.folder())

    def check(self) -> list[Check]:
        settings = self._read()
        if settings.get("disableAllHooks"):
            return [Check(False, f"{self.title}: disableAllHooks is set in {self.file()}.")]
        hooks = settings.get("hooks", {})
        if missing := [event for event in self.events if not places_of_ours(hooks.get(event, []))]:
            return [Check(False, f"{self.title}: no hook for {', '.join(missing)}. Run `install {self.name}` again.")]
        return [Check(True, f"{self.title}: the hooks are in its settings.")]


def _is_ours(hook: Any) -> bool:
    return isinstance(hook, dict) and bool(_OUR_COMMAND.search(str(hook.get("command"))))


def places_of_ours(groups: list[Any]) -> list[tuple[int, int]]:
    """Give the number of each of our hooks' group, and its number within that."""
    return [
        (place, position)
        for place, group in enumerate(groups)
        if isinstance(group, dict) and isinstance(group.get("hooks"), list)
        for position, hook in enumerate(group["hooks"])
        if _is_ours(hook)
    ]


def _without_ours(settings: dict[str, Any], events: Collection[str], were_empty: Collection[str]) -> dict[str, Any]:
    hooks = dict(settings.get("hooks", {}))
    for event in events:
        groups = []
        for group in hooks.get(event, []):
            listed = group.get("hooks") if isinstance(group, dict) else None
            if not (isinstance(listed, list) and any(map(_is_ours, listed))):
                groups.append(group)
            elif theirs := [hook for hook in listed if not _is_ours(hook)]:
                groups.append(group | {"hooks": theirs})
        if groups or (event in were_empty and event in hooks):
            hooks[event] = groups
        elif hooks.get(event):
            del hooks[event]
    emptied = not hooks and settings.get("hooks") and "hooks" not in were_empty
    return {
        key: hooks if key == "hooks" else value for key, value in settings.items() if not (key == "hooks" and emptied)
    }
