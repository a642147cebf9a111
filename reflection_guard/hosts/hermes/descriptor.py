"""This is all that we know of Hermes."""

import json
import os
import re
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

from pydantic import Field

from reflection_guard.hosts import shims, tools
from reflection_guard.hosts.host import Abilities, Check, Host, RuleFiles
from reflection_guard.records import Listed, Record
from reflection_guard.text.files import read_text
from reflection_guard.workspace import Workspace

if TYPE_CHECKING:
    from reflection_guard.settings import Settings


_HERE = Path(__file__).parent
# Hermes puts these notes before the user's words.
_NOTE = re.compile(
    r"\[(?:Replying to|Note:|System note:|Triggering message|Voice (?:input|channel)|If you need a closer look|"
    r"USER INITIATED|(?:The u|U)ser (?:sent|attached) (?!a text doc)).*?\](?:[ \t]*\n\s*|\Z|(?<=markdown\.\]) )",
    re.DOTALL,
)
# Its own prompts come through the same hook. All but its review open with a heading in square brackets.
_OWN_PROMPT = re.compile(
    r"Review the conversation above|You've reached the maximum number of tool|"
    r"\[(?![^\]\n]*\]\()(?:/|SYSTEM|IMPORTANT:|CONTEXT|[^\]\s]+:|[^\]\s]+ [^\]\s]+[ :])"
)


class HermesOptions(Record):
    hermes_owners: Annotated[list[str], Listed] = Field(
        [], description="Who is the owner in Hermes's chat platforms, each as `platform:sender id`"
    )


def _home() -> Path:
    return Path(os.environ.get("HERMES_HOME") or Path.home() / ".hermes").expanduser()


class HermesInstaller:
    """The installer puts the plugin into Hermes, and enables it with Hermes's own command."""

    def folder(self) -> Path:
        return _home() / "plugins" / shims.ID

    def registration(self) -> Path:
        return _home() / "config.yaml"

    def renew(self, workspace: Workspace, settings: "Settings", link: dict[str, Any]) -> None:
        manifest = shims.manifest()
        described = {"name": manifest["id"], "version": manifest["version"], "description": manifest["description"]}
        files = {
            "plugin.yaml": "".join(f"{key}: {json.dumps(value)}\n" for key, value in described.items()),
            "__init__.py": read_text(_HERE / "plugin.py"),
            "link.py": read_text(_HERE.parent / "link.py"),
        }
        owners = cast(HermesOptions, settings).hermes_owners
        shims.place(self.folder(), files, workspace, settings, "hermes", {"owners": owners})

    def install(self, workspace: Workspace, settings: "Settings") -> list[str]:
        self.renew(workspace, settings, {})
        placed = f"Put the plugin in {self.folder()}"
        if not shutil.which("hermes"):
            return [placed, f"NOT ENABLED YET: `hermes` is not on the PATH. Run `hermes plugins enable {shims.ID}`."]
        shims.run("hermes", "plugins", "enable", shims.ID)
        return [placed, f"Ran `hermes plugins enable {shims.ID}`", "It takes effect in Hermes's next session."]

    def uninstall(self) -> list[str]:
        if self.folder().exists() and shutil.which("hermes"):
            shims.run("hermes", "plugins", "disable", shims.ID)
            return [f"Ran `hermes plugins disable {shims.ID}`", *shims.remove(self.folder())]
        return shims.remove(self.folder())

    def check(self) -> list[Check]:
        config = self.registration()
        if not config.exists() or shims.ID not in read_text(config):
            return [Check(False, f"Hermes: the plugin is not enabled. Run `hermes plugins enable {shims.ID}`.")]
        return [Check(True, "Hermes: the plugin is in place.")]


def _owners_words(message: str) -> str:
    message = message.strip()
    while note := _NOTE.match(message):
        message = message[note.end() :]
    return "" if _OWN_PROMPT.match(message) else message


HOST = Host(
    name="hermes",
    title="Hermes",
    tools={
        "terminal": tools.shell,
        "write_file": tools.write,
        "patch": lambda args: None if args.get("patch") else tools.write(args),
        "read_file": tools.read,
        "delegate_task": tools.spawn("goal", "tasks"),
        "send_message": tools.message,
    },
    owners_words=_owners_words,
    program="hermes",
    rule_files=RuleFiles(
        ("AGENTS.md", ".hermes.md", "HERMES.md", "CLAUDE.md", ".cursorrules", ".cursor/rules/**/*.md*"),
        _home,
        ("SOUL.md",),
    ),
    drops_context=True,
    reports=True,
    restart="Restart Hermes to load it.",
    context_limit=9000,  # a notice goes into the same 10,000
    hook_seconds=600,  # it sets no limit
    markdown=True,
    abilities=Abilities(
        tested_with="0.19.0",
        revise="once, if the turn has edited code",
        critic="sends work back if the turn has edited code; else on the next turn",
        rewrite="yes, but not text already streamed",
        lends="yes, unless you decline",
        project="the repository or the working folder, unless that is your home",
        agents="yes",
        notices="the assistant passes it on",
        chat="`/reflection`",
    ),
    installer=HermesInstaller(),
    options=HermesOptions,
    shim_lends=True,
)
