"""A descriptor holds all that we know of a host. Live hooks, `learn`, `install`, `doctor` and the docs all read it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from reflection_guard.hosts.lending import Lending, OneShotLending
from reflection_guard.hosts.tools import ToolForm
from reflection_guard.text.clean import as_markdown

if TYPE_CHECKING:
    from pydantic import BaseModel

    from reflection_guard.hosts.conversation import Conversation, Entry
    from reflection_guard.hosts.hooks.dialect import Dialect
    from reflection_guard.records import Exchange
    from reflection_guard.settings import Settings
    from reflection_guard.workspace import Workspace


class Check(NamedTuple):
    """A check is one line of `doctor`."""

    ok: bool | None  # None for a plain fact, which was not tried
    text: str


class Installer(Protocol):
    """Installing and uninstalling return what they changed."""

    def folder(self) -> Path: ...
    def registration(self) -> Path:
        """Give the host's own settings file, which makes it load us."""

    def install(self, workspace: "Workspace", settings: "Settings") -> list[str]: ...
    def renew(self, workspace: "Workspace", settings: "Settings", link: dict[str, Any]) -> None:
        """Write the shim's own files again, and nothing of the host's. `link` is what the last install noted."""

    def uninstall(self) -> list[str]: ...
    def check(self) -> list[Check]: ...


class StoredSession(NamedTuple):
    key: str
    automated: bool
    done: float  # the share of the file that comes before it
    entries: "Iterator[Entry]"


@dataclass(frozen=True)
class Transcripts:
    recognises: "Callable[[Entry], bool]"
    read: "Callable[[Entry, Conversation], list[Exchange]]"
    database: Callable[[Path], Iterator[StoredSession]] | None = None  # for a host that keeps them in SQLite


class RuleFiles(NamedTuple):
    """These globs name the files of instructions that an assistant loads by itself."""

    in_a_folder: tuple[str, ...] = ()  # such a file governs the folder that the glob starts from
    home: Callable[[], Path] = Path.home
    in_home: tuple[str, ...] = ()  # the user's own rules, which hold everywhere


@dataclass(frozen=True)
class Abilities:
    """This says in words what works in a host. Each field is a row of the table in docs/start/install.md."""

    tested_with: str = field(metadata={"row": "Tested with"})
    learns: str = field(default="yes", metadata={"row": "Learns, and shows lessons"})
    agents: str = field(default="no", metadata={"row": "Sub-agents and scheduled runs get lessons"})
    notices: str = field(default="yes", metadata={"row": "Shows you a notice"})
    tool_gates: str = field(default="yes", metadata={"row": "Tool gates: block and ask"})
    results: str = field(default="yes", metadata={"row": "Says whether a command passed"})
    revise: str = field(default="no", metadata={"row": "Reply gates: revise"})
    rewrite: str = field(default="no", metadata={"row": "Reply gates: rewrite"})
    critic: str = field(default="no", metadata={"row": "The critic, at the end of a turn"})
    lends: str = field(default="no", metadata={"row": "Lends its model"})
    project: str = field(default="the working folder", metadata={"row": "A project is"})
    chat: str = field(default="no", metadata={"row": "Decide in the chat"})


@dataclass(frozen=True)
class Host:
    name: str
    title: str
    tools: Mapping[str, ToolForm] = field(default_factory=dict)  # its tools that have a common name
    owners_words: Callable[[str], str] = str.strip  # a prompt without the text that the host injects
    program: str = ""  # a word in the name of its process
    rule_files: RuleFiles = field(default_factory=RuleFiles)
    timers: Mapping[str, str] = field(default_factory=dict)  # tools that schedule a prompt, with the argument for it
    asks: bool = True  # it can put a question to the owner; if not, a gate that asks stops the call
    reports: bool = False  # it says how each shell command ended
    drops_context: bool = False  # what we add to a prompt is gone by the next turn
    context_limit: int | None = None  # bytes of added context, past which it shows only a preview
    hook_seconds: float = 20  # how long it waits for us, as we install it
    cwd_follows_commands: bool = False  # a hook's `cwd` is the command's folder, not the session's
    hooks_off: str = ""  # a pattern for what, in its settings, switches our hooks off
    plan_tools: tuple[str, ...] = ()  # they put a plan to the owner
    restart: str = ""  # how to make it load a renewed shim, if it keeps the shim in memory
    command: str = "/reflection"  # how the owner must type it
    markdown: bool = False  # a chat app renders what we tell the owner
    abilities: Abilities | None = None
    installer: Installer | None = None
    dialect: "Dialect | None" = None  # for a host that starts a process for each hook
    one_shot: OneShotLending | None = None
    shim_lends: bool = False  # its shim brings the daemon's requests to its model
    # It names each setting that keeps our hooks from running in a project's folder.
    check_project: Callable[[Path], list[Check]] = lambda folder: []
    transcripts: Transcripts | None = None
    history: Callable[[], Iterable[Path]] = tuple  # where it keeps them on this machine
    # The workspace that the first install should choose. It is told whether this is the host being installed.
    workspace: "Callable[[bool], Workspace | None] | None" = None
    usual_workspace: Callable[[], Path] | None = None  # if that folder is there, it is ours too before any install
    options: "type[BaseModel] | None" = None  # its fields become settings

    def __post_init__(self) -> None:
        if hasattr(self.installer, "events") and not self.dialect:
            raise ValueError(f"{self.name} installs hooks, so it needs a dialect to answer them.")

    @property
    def critic_seconds(self) -> float:
        """Of a hook's time, three seconds are left for starting it and for answering."""
        return self.hook_seconds - 3

    @property
    def lending(self) -> Lending | None:
        """This keeps the owner's answer on lending its model, if it can lend one."""
        return Lending(self.name, self.title) if self.shim_lends else self.one_shot

    def spelt(self, text: str) -> str:
        """Return the text with each `/reflection` as this host takes it."""
        spelt = text.replace("`/reflection", f"`{self.command}")
        return f"{spelt} (Type the space before the slash.)" if spelt != text and self.command[0] == " " else spelt

    def for_the_owner(self, text: str) -> str:
        return as_markdown(self.spelt(text)) if self.markdown else self.spelt(text)

    def logs(self) -> list[Path]:
        return [path for path in self.history() if path.exists()]

    def common_form(self, tool: str, args: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        form = self.tools.get(tool)
        return (form(args) if form else None) or (tool, args)
