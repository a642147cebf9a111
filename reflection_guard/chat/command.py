"""This is the /reflection command. Only the owner's own typing reaches it."""

import asyncio
import difflib
import re
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import NamedTuple, TypeGuard, cast

from reflection_guard.errors import GuardError
from reflection_guard.guarding.allowing import allow
from reflection_guard.learning.lessons import editing, vetting
from reflection_guard.privacy import forgetting
from reflection_guard.proposals import builds, decisions
from reflection_guard.records import Lesson, Proposal, in_scope
from reflection_guard.reports import status
from reflection_guard.review import deciding, inbox
from reflection_guard.review.deciding import Decided
from reflection_guard.review.story import shown_state, story, told, what_it_does
from reflection_guard.store.store import Store
from reflection_guard.text.clean import counted, one_line, printable, without_pings

COMMAND = "/reflection"
PATIENCE = 14  # seconds for a build or a model's answer; a hook is given 20
_MOST_LINES = 40
_MOST_ITEMS = 12
_CONFIRM_WITHIN = 300  # seconds
_STARTS_A_TIME = re.compile(r"(?i)(?:(?:--)?for|once)$|\d")
_LISTING = re.compile(r"`reflection-guard (lessons|proposals|gates)`")  # the chat has these too
_TAKES = {
    "approve": "[ID…]",
    "reject": "[ID…]",
    "watch": "[ID…]",
    "undo": "ID",
    "change": "ID WORDS",
    "wrong": "[ID]",
    "allow": "[GATE] [for 30m]",
    "status": "",
    "pause": "[everywhere]",
    "resume": "[everywhere]",
    "forget": "ID or TEXT",
    "lessons": "",
    "remember": "TEXT",
    "keep": "ID…",
    "drop": "ID…",
    "dismiss": "[ID…]",
    "reword": "ID TEXT",
    "proposals": "",
    "gates": "",
    "on": "GATE",
    "off": "GATE",
    "show": "ID",
    "why": "ID",
    "help": "",
}

Changer = Callable[[str, str, str], Future[Decided]]  # it starts `deciding.change` with a key, the words and who


class Chat(NamedTuple):
    """A chat says who typed the command, and where."""

    who: str
    project: str | None = None
    session: str | None = None


@dataclass
class Commands:
    """It runs on the worker's thread. `catch_up` brings the store and the daemon into step, and starts their work."""

    store: Store
    catch_up: Callable[[], Awaitable[None]]
    change: Changer
    announce: Callable[[str], None]
    to_forget: dict[Chat, str] = field(default_factory=dict)  # it waits for a yes in memory, and is written nowhere

    async def run(self, text: str, chat: Chat) -> str:
        try:
            await self.catch_up()
            answer = await _Command(self, chat).run(text)
            await self.catch_up()
        except GuardError as error:
            answer = _LISTING.sub(rf"`{COMMAND} \1`", str(error))
        return without_pings(printable(answer))


def _usage(verb: str) -> str:
    return f"`{f'{COMMAND} {verb} {_TAKES[verb]}'.strip()}`"


def _mistake(verb: str) -> GuardError:
    if verb in _TAKES:
        return GuardError(f"Write it as {_usage(verb)}.")
    likely = "".join(f" Did you mean {_usage(one)}?" for one in difflib.get_close_matches(verb, _TAKES, 1))
    return GuardError(f'There is no command "{one_line(verb, 40)}".{likely} {_usage("help")} lists them.')


def _at_most(lines: list[str], command: str) -> list[str]:
    more = len(lines) - _MOST_LINES
    return lines[:_MOST_LINES] + [f"And {more} more: `reflection-guard {command}` lists them all."] * (more > 0)


class _Command:
    def __init__(self, commands: Commands, chat: Chat) -> None:
        self.commands = commands
        self.store = commands.store
        self.chat = chat
        self.who = f"chat:{one_line(chat.who, 60)}"

    async def run(self, text: str) -> str:
        store = self.store
        typed, *rest = text.split(maxsplit=1) or [""]
        verb = typed.lower()
        after = "".join(rest).strip()
        keys = after.replace(",", " ").split()
        match [verb, *after.split()]:
            case [""]:
                return self._inbox(inbox.waiting(store))
            case ["proposals"]:
                return self._inbox([item for item in inbox.waiting(store) if item.id.startswith("P")])
            case ["approve" | "watch" | "reject", *_] | ["undo", _, *_]:
                decided = deciding.decide(store, cast(inbox.Verb, verb), keys or [self._the_only_proposal()], self.who)
                return await self._outcomes(decided)
            case ["change", key, _, *_]:
                return await self._change(key, _unquoted(after.removeprefix(key).strip()))
            case ["wrong", *_]:
                return self._wrong(after, keys)
            case ["allow", *words]:
                name, duration = self._gate_and_duration(words)
                _, line = allow(store, name, duration, self.who, project=self.chat.project, session=self.chat.session)
                return f"{line} Tell the assistant to try again."
            case ["status"]:
                return "\n".join(status.told(store, status.counts(store)))
            case ["pause" | "resume"] | ["pause" | "resume", "everywhere" | "--everywhere"]:
                return self._pause(pauses=verb == "pause", everywhere=bool(after))
            case ["forget", _, *_]:
                return await self._forget(_unquoted(after))
            case ["show", _, *_]:
                return self._show(after)
            case ["why", _, *_]:
                return self._why(after)
            case ["gates"]:
                return self._gates()
            case ["on" | "off", _, *_]:
                gate = decisions.set_mode(store, after, "off" if verb == "off" else "enforce", self.who)
                return f"The gate {gate.id} is {decisions.MODES[gate.mode]}."
            case ["lessons"]:
                return self._lessons()
            case ["remember", _, *_]:
                lesson = vetting.remember(store, " ".join(after.split()), self.chat.project, self.who)
                return await self._outcomes([deciding.holding(lesson)])
            case ["keep", _, *_]:
                with store.transaction():
                    kept = [deciding.holding(vetting.keep(store, key, self.who)) for key in keys]
                return await self._outcomes(kept)
            case ["drop", _, *_]:
                with store.transaction():
                    return "\n".join(f"{vetting.drop(store, key, self.who).id} is dropped." for key in keys)
            case ["reword", key, *words] if words:
                lesson = editing.reword(store, key, " ".join(words), self.who)
                return await self._outcomes([deciding.holding(lesson)])
            case ["dismiss", *_]:
                return self._dismiss(keys)
            case ["help" | "--help"]:
                return "\n".join([f"`{COMMAND}` alone shows what waits for you.", *map(_usage, _TAKES)])
        raise _mistake(verb)

    def _is_here(self, scope: str | None) -> bool:
        """A chat outside any project is where the owner looks after them all."""
        project = self.store.projects.of(self.chat.project)
        return project is None or in_scope(scope, project) or in_scope(project, scope)

    def _inbox(self, items: list[inbox.Item]) -> str:
        items.sort(key=lambda item: not self._is_here(item.project))
        parts = [inbox.listed(items[:_MOST_ITEMS], COMMAND, f"{COMMAND} show ID")]
        if len(items) > _MOST_ITEMS:
            parts.append(f"These wait too: {', '.join(item.id for item in items[_MOST_ITEMS:][:_MOST_LINES])}.")
        return "\n\n".join([*parts, f"{_usage('help')} lists the commands."])

    def _the_only_proposal(self) -> str:
        """Nothing else is taken unnamed, lest a word that was sent twice let a job's call through."""
        here = [item.id for item in inbox.waiting(self.store) if self._is_here(item.project)]
        proposals = [key for key in here if key.startswith("P")]
        if len(proposals) != 1:
            keys = ", ".join((proposals or here)[:_MOST_LINES])
            raise GuardError(f"Say which: {keys}." if keys else "Nothing waits here.")
        return proposals[0]

    async def _outcomes(self, decided: list[Decided]) -> str:
        """The background jobs build gates and triage lessons. If they are quick, the answer tells what came of it."""
        store = self.store
        building = [one.record.id for one in decided if _is_being_built(one.record)]
        lessons = [one.record.id for one in decided if isinstance(one.record, Lesson)]
        await self.commands.catch_up()
        deadline = asyncio.get_running_loop().time() + (PATIENCE if building else 3)
        while asyncio.get_running_loop().time() < deadline and (
            any(_is_being_built(store.proposals.need(key)) for key in building)
            or any(_awaits_triage(store.lessons.need(key)) for key in lessons)
        ):
            await asyncio.sleep(0.1)
        lines = [self._build(one.record.id) if _is_being_built(one.record) else one.text for one in decided]
        raised = [one.id for key in lessons for one in store.proposals.where(lesson_id=key, state="pending")]
        return "\n\n".join(["\n".join(lines), *map(self._show, raised)])

    def _build(self, key: str) -> str:
        proposal = self.store.proposals.need(key)
        if _is_being_built(proposal):
            return f"{key} is being built. `{COMMAND} show {key}` has the result."
        return proposal.result

    async def _change(self, key: str, words: str) -> str:
        planning = asyncio.wrap_future(self.commands.change(key, words, self.who))
        await asyncio.wait([planning], timeout=PATIENCE)
        if not planning.done():
            planning.add_done_callback(self._tell_of_a_failure)
            return f"The model is still planning that. Its proposal will wait in `{COMMAND}`."
        if planning.cancelled():
            raise GuardError("That was interrupted. Ask for the change again.")
        decided = planning.result()
        return self._show(decided.record.id) if isinstance(decided.record, Proposal) else decided.text

    def _tell_of_a_failure(self, planning: asyncio.Future[Decided]) -> None:
        if not planning.cancelled() and planning.exception():
            self.commands.announce(f"The change that you asked for came to nothing. {planning.exception()}")

    def _wrong(self, name: str, keys: list[str]) -> str:
        named = keys if keys and all(map(inbox.is_an_id, keys)) else [name]
        with self.store.transaction():
            marked = [deciding.wrong(self.store, key, self.who, COMMAND, self.chat.session) for key in named]
        return "\n".join(one.text for one in marked)

    def _gate_and_duration(self, words: list[str]) -> tuple[str | None, str | None]:
        """A gate's name may hold spaces, digits and "for", so the longest name that exists is taken."""
        lengths = range(min(len(words), 50), 0, -1)
        end = next((length for length in lengths if self.store.gates.get(" ".join(words[:length]))), None)
        if end is None:  # a part of a name runs up to the length of time
            end = next((place for place, word in enumerate(words) if _STARTS_A_TIME.match(word)), len(words))
        name = " ".join(words[:end]) or None
        rest = " ".join(words[end:]).lower()
        return name, None if rest in ("", "once") else rest.removeprefix("--").removeprefix("for ")

    def _pause(self, *, pauses: bool, everywhere: bool) -> str:
        place = "" if everywhere else self.store.projects.of(self.chat.project) or ""
        if not pauses:
            ended = self.store.resume(place, self.who)
            return "\n".join(f"Learning again {status.where(scope)}." for scope in ended) or "It was not paused here."
        self.store.set_paused(place, self.who, paused=True)
        return (
            f"Paused {status.where(place)}: nothing is learnt or sent to a model. "
            f"Gates and lessons still hold. `{COMMAND} resume` ends the pause."
        )

    async def _forget(self, what: str) -> str:
        """No answer repeats the text, since the host may keep what we say."""
        store = self.store
        pending = self.commands.to_forget
        key = self.chat._replace(project=None)
        if what.lower() == "no":
            pending.pop(key, None)
            return "Nothing was erased."
        if what.lower() != "yes":
            pending.pop(key, None)
            names = ", ".join(record.id for record in forgetting.found(store, what)) or "any trace of that text"
            orphans = ", ".join(forgetting.orphans(store, what))
            pending[key] = what
            asyncio.get_running_loop().call_later(_CONFIRM_WITHIN, self._lapse, key, what)
            names += f", and the project of {orphans}," if orphans else ""
            return f"This erases {names} for good, from the backups too. `{COMMAND} forget yes` does it."
        if key not in pending:
            raise GuardError(f"Nothing waits to be forgotten. Begin with {_usage('forget')}.")
        erased = forgetting.forget(store, pending.pop(key), self.who)
        await self.commands.catch_up()  # which erases it from the sessions in memory
        kinds = ", ".join(counted(count, kind) for kind, count in erased.items())
        lines = [f"Erased {kinds}." if erased else "Nothing holds that text.", *forgetting.corrupt_copies(store)]
        return "\n".join([*lines, "This chat and your assistant's own logs still have what you typed."])

    def _lapse(self, key: Chat, what: str) -> None:
        if self.commands.to_forget.get(key) is what:
            del self.commands.to_forget[key]

    def _show(self, key: str) -> str:
        if key[0] in "Cc" and key[1:].isdigit():
            return self._why(key)
        if self.store.gates.get(key) or not inbox.is_an_id(key):
            gate = self.store.gates.need(key)
            return "\n".join([f"The gate {gate.id}:", *(f"  {line}" for line in gate.source.strip().splitlines())])
        item = inbox.find(self.store, key)
        return self._why(key) if item.id.startswith("L") and not item.waits else inbox.in_full(item, COMMAND)

    def _why(self, key: str) -> str:
        return "\n".join(_at_most(told(self.store, story(self.store, key)), f"why {key}"))

    def _gates(self) -> str:
        states = {"enforce": "live", "shadow": "watching", "off": "off"}
        gates = [gate for gate in self.store.gates.all() if self._is_here(gate.project)]
        lines = [f"{gate.id} ({states[gate.mode]}): {one_line(what_it_does(gate)['message'])}" for gate in gates]
        return "\n".join(_at_most(lines, "gates")) or "There are no gates here."

    def _lessons(self) -> str:
        store = self.store
        gates = store.gates.all()
        active = sorted(store.lessons.where(state="active"), key=lambda lesson: (-lesson.count, -lesson.last_seen))
        lines = [
            f"{one.id} ({one.count}x): {one.text}"
            + " (a gate enforces it)" * (shown_state(store, one, gates) == "gated")
            for one in active
            if self._is_here(one.project)
        ]
        candidates = [f"{one.id}: {one.text}" for one in vetting.candidates(store, 200) if self._is_here(one.project)]
        offer = [f"These may be lessons. `{COMMAND} keep ID` makes one count:", *candidates[:5]] if candidates else []
        return "\n".join([*(_at_most(lines, "lessons") or ["There are no lessons here yet."]), *offer])

    def _dismiss(self, keys: list[str]) -> str:
        store = self.store
        latest = [one for one in store.corrections.latest(200, dismissed=False) if self._is_here(one.project)]
        keys = keys or [one.id for one in latest if one.lessons or one.label == "CORRECTION"][-1:]
        if not keys:
            return "There is no correction to dismiss."
        with store.transaction():
            dismissed = [correction for key in keys for correction in editing.dismiss(store, key, self.who)[:1]]
        quoted = "".join(f' "{one_line(correction.user, 80)}"' for correction in dismissed)
        return f"Dismissed{quoted}. The like of it won't be learnt again."


def _is_being_built(record: object) -> TypeGuard[Proposal]:
    return isinstance(record, Proposal) and record.state in builds.UNFINISHED


def _awaits_triage(lesson: Lesson) -> bool:
    return lesson.state == "active" and lesson.count > lesson.triaged_at_count


def _unquoted(text: str) -> str:
    """People quote words as they would in a terminal, and a phone curls the quotes."""
    is_quoted = len(text) > 2 and text[0] + text[-1] in ('""', "''", "“”", "‘’")
    return text[1:-1] if is_quoted and text[-1] not in text[1:-1] else text
