"""The /reflection command. Only the owner's own typing reaches it."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NamedTuple

from reflection_guard.critic import breaches
from reflection_guard.errors import GuardError
from reflection_guard.gates.format import load_gate
from reflection_guard.guarding.allowing import allow
from reflection_guard.learning.lessons import editing, vetting
from reflection_guard.proposals import builds, decisions
from reflection_guard.proposals.summary import summary
from reflection_guard.records import Lesson, Proposal, in_scope
from reflection_guard.review.story import shown_state, story, told
from reflection_guard.store.store import Store
from reflection_guard.text.clean import one_line, printable

USAGE = (
    "/reflection lessons | remember TEXT | keep ID | dismiss [ID] | reword ID TEXT | why ID\n"
    "/reflection proposals | show ID | approve [ID] | watch [ID] | reject [ID] | undo ID\n"
    "/reflection gates | on GATE | off GATE | allow [GATE] [for 30m] | wrong [ID]"
)
PATIENCE = 14  # seconds for a build or a triage; a hook is given 20
_MOST_LINES = 40


class Chat(NamedTuple):
    """Who typed the command, and where."""

    who: str
    project: str | None = None
    session: str | None = None
    host: str = ""


async def run(store: Store, catch_up: Callable[[], Awaitable[None]], text: str, chat: Chat) -> str:
    """`catch_up` brings the store and the daemon into step, and starts the work that waits."""
    try:
        await catch_up()
        answer = await _Command(store, catch_up, f"chat:{one_line(chat.who, 60)}", chat.project, chat.session).run(text)
        await catch_up()
    except GuardError as error:
        answer = str(error)
    return printable(answer).replace("@", "@\u200b")  # the chat may be Discord or Slack


def _at_most(lines: list[str], command: str) -> list[str]:
    more = len(lines) - _MOST_LINES
    return lines[:_MOST_LINES] + [f"And {more} more: `reflection-guard {command}` lists them all."] * (more > 0)


@dataclass
class _Command:
    store: Store
    catch_up: Callable[[], Awaitable[None]]
    who: str
    project: str | None
    session: str | None

    async def run(self, text: str) -> str:
        store, who, words = self.store, self.who, text.split()
        match [word.lower() for word in words[:1]] + words[1:]:
            case [] | ["proposals"]:
                return self._proposals()
            case ["approve" | "watch" as verb, *key] if len(key) < 2:
                return await self._approve(self._the_proposal(key), shadow=verb == "watch")
            case ["reject", *key] if len(key) < 2:
                rejected = decisions.reject(store, self._the_proposal(key), who)
                return f"{rejected.id} is rejected. Its lesson stays as a reminder."
            case ["undo", key]:
                return decisions.undo(store, key, who).result
            case ["show", *name] if gate := store.gates.get(" ".join(name)):
                return gate.source.strip()
            case ["show", key] if not key.upper().startswith(("L", "C")):
                return summary(store.proposals.need(key))
            case ["why" | "show", key]:
                return "\n".join(_at_most(told(store, story(store, key)), f"why {key}"))
            case ["gates"]:
                return self._gates()
            case ["on" | "off" as verb, _, *_]:
                gate = decisions.set_mode(store, " ".join(words[1:]), "off" if verb == "off" else "enforce", who)
                return f"The gate {gate.id} is {'off' if verb == 'off' else 'live'}."
            case ["allow", *rest]:
                _, line = allow(store, *self._gate_and_duration(rest), who, project=self.project, session=self.session)
                return f"{line} Tell the assistant to try again."
            case ["wrong", *key] if len(key) < 2:
                return breaches.mark_wrong(store, key[0] if key else None, who, session=self.session)
            case ["lessons"]:
                return self._lessons()
            case ["remember", _, *_]:
                return await self._changed([vetting.remember(store, " ".join(words[1:]), self.project, who)])
            case ["keep", *keys] if keys:
                with store.transaction():
                    kept = [vetting.keep(store, key.strip(","), who) for key in keys]
                return await self._changed(kept)
            case ["drop", key]:
                return f"{vetting.drop(store, key, who).id} is dropped."
            case ["reword", key, _, *_]:
                return await self._changed([editing.reword(store, key, " ".join(words[2:]), who)])
            case ["dismiss", *key] if len(key) < 2:
                return self._dismiss(key)
        return USAGE

    def _gate_and_duration(self, words: list[str]) -> tuple[str | None, str | None]:
        """A gate's name may hold spaces, digits and "for", so the longest name that exists is taken."""
        gates, lengths = self.store.gates, range(min(len(words), 50), 0, -1)
        end = next((length for length in lengths if gates.get(" ".join(words[:length]))), 0)
        name, rest = " ".join(words[:end]) or None, " ".join(words[end:]).lower()
        if rest in ("", "once"):
            return name, None
        duration = rest.removeprefix("--").removeprefix("for ")
        return (name, duration) if name or duration != rest or rest[0].isdigit() else (" ".join(words), None)

    def _is_here(self, scope: str | None) -> bool:
        """A chat outside any project is where the owner looks after them all."""
        project = self.store.projects.of(self.project)
        return project is None or in_scope(scope, project) or in_scope(project, scope)

    def _waiting(self) -> list[Proposal]:
        return [one for state in editing.UNDECIDED for one in self.store.proposals.where(state=state)]

    def _proposals(self) -> str:
        waiting = self._waiting()
        here = [proposal for proposal in waiting if self._is_here(proposal.project)][:5]
        more = [f"{len(waiting) - len(here)} more wait, here or in other projects."] * (len(waiting) > len(here))
        return "\n\n".join([*(map(summary, here) if here else ["No proposal waits here."]), *more, USAGE])

    def _the_proposal(self, key: list[str]) -> str:
        keys = key or [proposal.id for proposal in self._waiting() if self._is_here(proposal.project)]
        if len(keys) != 1:
            raise GuardError(f"Say which: {', '.join(keys)}." if keys else "No proposal waits here.")
        return keys[0]

    async def _approve(self, key: str, *, shadow: bool) -> str:
        store = self.store
        proposal = decisions.approve(store, key, self.who, shadow=shadow)
        await self.catch_up()
        for _ in range(PATIENCE * 10):
            await asyncio.sleep(0.1)
            if (proposal := store.proposals.need(key)).state not in builds.UNFINISHED:
                return proposal.result
        return f"{proposal.id} is being built. `/reflection show {proposal.id}` has the result."

    def _gates(self) -> str:
        states = {"enforce": "live", "shadow": "watching", "off": "off"}
        gates = [gate for gate in self.store.gates.all() if self._is_here(gate.project)]
        lines = [f"{gate.id} ({states[gate.mode]}): {one_line(load_gate(gate.source).message)}" for gate in gates]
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
        candidates = [f"{one.id}: {one.text}" for one in vetting.candidates(store, 200) if self._is_here(one.project)][
            :5
        ]
        offer = ["These may be lessons. `/reflection keep ID` makes one count:", *candidates] if candidates else []
        return "\n".join([*(_at_most(lines, "lessons") or ["There are no lessons here yet."]), *offer])

    async def _changed(self, lessons: list[Lesson]) -> str:
        """The background job triages them. If that is quick, the answer names their proposals."""
        store = self.store
        await self.catch_up()
        for _ in range(30):
            if all(
                (now := store.lessons.need(one.id)).state != "active" or now.count <= now.triaged_at_count
                for one in lessons
            ):
                break
            await asyncio.sleep(0.1)
        lines = [
            f"{one.id} holds {f'in {one.project}' if one.project else 'everywhere'}: {one.text}" for one in lessons
        ]
        raised = [p for one in lessons for p in store.proposals.where(lesson_id=one.id, state="pending")]
        return "\n\n".join(
            ["\n".join(lines), *(f"{summary(p)}\n`/reflection approve {p.id}` builds it." for p in raised)]
        )

    def _dismiss(self, key: list[str]) -> str:
        store = self.store
        latest = [one for one in store.corrections.latest(200, dismissed=False) if self._is_here(one.project)]
        latest = [one for one in latest if one.lessons or one.label == "CORRECTION"][-1:]
        if not (key or latest):
            return "There is no correction to dismiss."
        dismissed = editing.dismiss(store, key[0] if key else latest[0].id, self.who)
        quoted = "".join(f' "{one_line(correction.user, 80)}"' for correction in dismissed[:1])
        return f"Dismissed{quoted}. The like of it won't be learnt again."
