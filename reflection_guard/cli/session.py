"""The commands share these: the settings, the store, and ways to print."""

import getpass
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from reflection_guard.errors import GuardError
from reflection_guard.text.clean import one_line, printable

if TYPE_CHECKING:
    from reflection_guard.gates.engine import Engine
    from reflection_guard.llm.models import Models
    from reflection_guard.records import StoredGate
    from reflection_guard.settings import Settings
    from reflection_guard.store.store import Store
    from reflection_guard.workspace import Workspace

Json = Annotated[bool, typer.Option("--json", help="Print only JSON.")]
Why = Annotated[str, typer.Option(help="A reason, for the log.")]
Id = Annotated[str, typer.Argument(metavar="ID")]
Project = Annotated[str | None, typer.Option(help="A project's folder or name.")]
Judge = Annotated[str | None, typer.Option(help="A provider's name, host or local. By default, as the settings say.")]
Spend = Annotated[bool, typer.Option("--yes", "-y", help="Spend on a model without asking.")]


class CommandContext:
    named_workspace: Path | None = None

    @cached_property
    def settings(self) -> "Settings":
        from reflection_guard.settings import load_settings

        return load_settings()

    def despite_bad_settings(self) -> str:
        """Let a command work whatever the settings say, and return a line on what is wrong with them."""
        from reflection_guard.daemon.last_good import settings_to_run_on

        self.settings, trouble = settings_to_run_on()
        return trouble

    @cached_property
    def workspace(self) -> "Workspace":
        workspace = self.unprepared_workspace
        workspace.prepare()
        return workspace

    @property
    def unprepared_workspace(self) -> "Workspace":
        from reflection_guard.hosts import find_workspace

        return find_workspace(self.named_workspace or self.settings.workspace)

    @cached_property
    def store(self) -> "Store":
        from reflection_guard.store.store import Store

        return Store(self.workspace, self.settings.decay_days)

    @property
    def who(self) -> str:
        try:
            return f"terminal:{getpass.getuser()}"
        except (KeyError, OSError):
            return "terminal"

    def engine(self, gates: "list[StoredGate]") -> "Engine":
        from reflection_guard import hosts
        from reflection_guard.guarding.rules import engine_of
        from reflection_guard.store.ways import last_good_ways

        ways, trouble = last_good_ways()
        if trouble:
            warn(trouble)
        return engine_of(gates, self.store.projects, None, ways, hosts.protected(self.workspace))

    def project(self, named: str | None = None) -> str:
        """Return the project that is named, or that of the working folder."""
        return self.store.projects.locate(project_named(named) or str(Path.cwd())).project

    def caught_up(self) -> "Store":
        """Return the store, with what the daemon and the queue file were still holding."""
        from reflection_guard.guarding import client

        if not client.nudge(self.workspace):
            from reflection_guard.guarding.admission import drain_queue

            drain_queue(self.store, self.settings)
        return self.store

    @contextmanager
    def changing(self) -> Iterator["Store"]:
        """Afterwards the files and the daemon are brought up to date."""
        from reflection_guard.guarding import client
        from reflection_guard.review import promoting
        from reflection_guard.store import copies

        try:
            yield self.store
        finally:
            copies.publish(self.store)
            client.nudge(self.workspace)
        try:
            promoting.keep_workspace_file(self.store)
        except GuardError as error:  # the command's own work is done
            warn(str(error))

    def settle_consent(self, settings: "Settings", *, agent: bool = False) -> None:
        """Ask about each key that was found and has no answer yet, and about the agent if the command may build."""
        from reflection_guard.llm import consent

        for recipient in consent.unanswered(settings):
            if recipient.name in self._asked or (recipient.name == consent.AGENT and not agent):
                continue
            self._asked.add(recipient.name)
            agreed = ask_consent(recipient.question)
            if agreed is None:
                warn(recipient.how_to_agree)
            else:
                consent.record(recipient.name, agreed=agreed)

    @cached_property
    def _asked(self) -> set[str]:
        return set()

    def models(self, settings: "Settings | None" = None, *, to_build: bool = False) -> "Models":
        from reflection_guard.guarding.lenders import one_shot_lenders
        from reflection_guard.llm.models import Models

        self.settle_consent(settings or self.settings, agent=to_build)
        return Models(settings or self.settings, self.store, one_shot_lenders(self.settings))

    def models_for_history(self, settings: "Settings", store: "Store | None") -> "Models":
        """Give a provider that the owner set up, or else a host's model: only one, so that they know which."""
        from reflection_guard.guarding.lenders import lender_for_history
        from reflection_guard.llm.models import Models, chosen

        self.settle_consent(settings)
        lenders = lender_for_history(settings, self.unprepared_workspace) if chosen(settings) == ["host"] else {}
        return Models(settings, store, lenders, live=False)

    def models_named(self, settings: "Settings") -> "Models":
        """Give the models for a command that scores: a host's model only if the judge is set to it."""
        from reflection_guard.llm.models import Models

        self.settle_consent(settings)
        return self.models_for_history(settings, None) if settings.judge == "host" else Models(settings)


session = CommandContext()


def with_judge(judge: str | None) -> "Settings":
    from reflection_guard.settings import known_judge

    try:
        return session.settings.model_copy(update={"judge": known_judge(judge)} if judge else {})
    except ValueError as error:
        raise GuardError(f"{str(error)[0].upper()}{str(error)[1:]}.") from error


def say(text: str = "") -> None:
    print(printable(text))


def warn(text: str) -> None:
    print(printable(text), file=sys.stderr)


def confirm(question: str, *, default: bool = False) -> bool | None:
    """Ask the question, or return None if there is no terminal to ask in."""
    return typer.confirm(question, default, err=True) if sys.stdin.isatty() else None


def ask_consent(question: str) -> bool | None:
    """Ask whether a new recipient may be used. `--yes` means that nobody will answer, and is no yes to that."""
    return None if {"--yes", "-y"} & {*sys.argv} else confirm(question)


def emit(value: Any) -> None:
    print(json.dumps(value, default=lambda record: record.model_dump(mode="json")), flush=True)


def answer(as_json: bool, value: Any, text: str) -> None:
    emit(value) if as_json else say(text)


def table(head: Sequence[str], rows: Iterable[Sequence[object]], empty: str = "") -> None:
    lines = [[one_line(str(cell), 140) for cell in row] for row in (head, *rows)]
    if len(lines) == 1:
        return say(empty)
    widths = [max(len(line[column]) for line in lines) for column in range(len(head))]
    for line in lines:
        say("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


def project_named(text: str | None) -> str | None:
    """Return a folder in full, as the hosts give it; anything else is a name."""
    if text and Path(text).expanduser().is_dir():
        return str(Path(text).expanduser().resolve())
    return text or None


@contextmanager
def progress(what: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes how much is done. The bar shows only in a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task(what, total=total)
        yield lambda done: bar.update(task, completed=done)
