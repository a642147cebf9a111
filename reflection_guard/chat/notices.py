"""A notice is one quiet line for the owner: a lesson was learnt, something waits, or gates can't hold."""

import hashlib
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from reflection_guard.errors import GuardError, StoreUnavailable
from reflection_guard.gates.answers import as_code
from reflection_guard.learning.lessons import vetting
from reflection_guard.learning.lessons.vetting import news_of, waits_quietly
from reflection_guard.llm import consent, metering
from reflection_guard.records import TURN_MARK, Firing, Proposal, in_scope
from reflection_guard.review.inbox import question_id, waiting_questions
from reflection_guard.settings import Settings
from reflection_guard.sharing import moving, offering, team
from reflection_guard.store.store import Store
from reflection_guard.text.clean import clip, counted, lesson_line, without_pings
from reflection_guard.text.dates import DAY

_NEWS_FOR = 7 * DAY
_MENTIONS = 3  # of a waiting proposal, each in another session
_TOLD = "told "
_MOST_PROJECTS = 100


class Notice(NamedTuple):
    key: str
    project: str | None
    text: str
    mentions: int = 1
    lesson: str | None = None
    short: str = ""  # of a proposal, when it follows the line on its lesson
    is_a_loss: bool = False  # it is told whatever the setting `notices` says


def _quoted(text: str) -> str:
    return '"' + clip(lesson_line(text), 120) + '"'


def _of_a_proposal(proposal: Proposal) -> Notice:
    key = f"{proposal.id} {proposal.state}"
    name = f"Proposal {proposal.id} ({_quoted(proposal.lesson)})"
    show = f"`/reflection show {proposal.id}`"
    if proposal.state == "failed":
        return Notice(key, proposal.project, f"{name} could not be built. {show} says why.")
    how = f"waits for a decision: {show}, then `/reflection approve {proposal.id}`."
    short = f"Proposal {proposal.id} {how}"
    return Notice(key, proposal.project, f"{name} {how}", _MENTIONS, proposal.lesson_id, short)


def _of_trouble(line: str, cause: str = "") -> Notice:
    digest = hashlib.sha256((cause or line).encode("utf-8", "replace")).hexdigest()[:12]
    return Notice(f"trouble {digest}", None, clip(line, 800))


def _of_an_unchecked_call(why: str) -> Notice:
    return _of_trouble(f"A call went through without being checked against your gates ({why}).", why.partition(": ")[2])


def _of_a_jobs_question(stop: Firing) -> Notice:
    text = (
        f"A job of yours was stopped at {as_code(stop.subject, 200)}, since it could not ask you. "
        f"`/reflection approve {question_id(stop)}` lets that call through next time."
    )
    return Notice(f"stop {stop.gate} {stop.call}", None, text)


class Notices:
    def __init__(
        self, store: Store, settings: Settings, wake: Callable[[], None], troubles: Sequence[str] = ()
    ) -> None:
        self._store = store
        self._settings = settings
        self._wake = wake
        self._troubles = troubles
        self._announced: deque[str] = deque(maxlen=5)
        self._unchecked: list[Notice] = []
        self._questions: list[Notice] = []
        self._team = TeamNotices(store)
        self._lessons: dict[str, Notice] = {}
        self._proposals: list[Notice] = []
        self._told: dict[str, list[str]] = {}  # the sessions in which each was mentioned
        self._unsaved: deque[str] = deque()
        self._as_of: dict[str, int] = {}
        with suppress(StoreUnavailable):
            self._recall()
        self._to_settle: list[str] = []

    def announce(self, line: str) -> None:
        """Keep a line for the owner's next turn. Any thread may call it."""
        self._announced.append(line)

    def erase(self, change: Callable[[str], str]) -> None:
        """Drop the waiting lines that hold what the owner has asked to forget."""
        for line in list(self._announced):
            if change(line) != line:
                with suppress(ValueError):  # it has just been handed out
                    self._announced.remove(line)

    def take(self, session: str, folder: str | None, live_troubles: Sequence[str] = ()) -> str:
        """Hand out the next line. The handler's thread calls it."""
        return without_pings(self._next(session, folder, live_troubles))

    def _next(self, session: str, folder: str | None, live_troubles: Sequence[str]) -> str:
        if self._announced:
            return f"reflection-guard: {self._announced.popleft()}"
        mark = hashlib.sha256(session.encode("utf-8", "replace")).hexdigest()[:8]
        troubles = [_of_trouble(line) for line in (*self._troubles, *live_troubles, *self._to_settle) if line]
        shared = self._team.news(folder) if self._settings.notices else []
        news = [*self._lessons.values(), *shared, *self._proposals]
        news = [notice for notice in news if self._settings.notices or notice.is_a_loss]
        due = [
            notice
            for notice in (*troubles, *self._unchecked, *self._questions, *news)
            if len(self._told.get(notice.key, ())) < notice.mentions
            and mark not in self._told.get(notice.key, ())
            and (in_scope(notice.project, folder) or (notice.short and in_scope(folder or "?", notice.project)))
        ]
        if not due:
            return ""
        first = due[0]
        its_proposal = [one for one in due[1:] if one.short and not first.short and one.lesson == first.lesson][:1]
        for notice in (first, *its_proposal):
            self._told[notice.key] = [*self._told.get(notice.key, ()), mark]
            self._unsaved.append(notice.key)
        self._wake()
        return " ".join(["reflection-guard:", first.text, *(notice.short for notice in its_proposal)])

    def _recall(self) -> None:
        # 0.1.0 noted only that it had told the owner once.
        self._told |= {key: [""] if told is True else told for key, told in self._store.recall_all(_TOLD).items()}

    def update(self) -> None:
        """Take in what has changed in the store. The background thread calls it."""
        store = self._store
        while self._unsaved:
            store.remember(_TOLD + self._unsaved[0], self._told[self._unsaved[0]])
            self._unsaved.popleft()
        latest = {kind: store.last_event(kind) for kind in ("lesson", "proposal", "unchecked")}
        latest["question"] = store.firings.count(unasked=True, speaker="agent")
        if not self._as_of:
            self._recall()
        if latest["question"] != self._as_of.get("question") or self._questions:
            self._questions = [_of_a_jobs_question(stop) for stop in waiting_questions(store)]
        if latest["unchecked"] != self._as_of.get("unchecked") and store.gates.count():
            lately = (one for one in store.events.latest(5, kind="unchecked") if one.time > store.now() - DAY)
            self._unchecked = [_of_an_unchecked_call(one.why) for one in lately]
        if latest["lesson"] != self._as_of.get("lesson"):
            self._update_lessons(self._as_of.get("lesson"))
        # With Discord set up, proposals are posted there.
        changed = any(latest[kind] != self._as_of.get(kind) for kind in ("proposal", "lesson"))
        if changed and not self._settings.discord_token:
            waiting = (one for state in ("failed", "pending") for one in store.proposals.where(state=state))
            self._proposals = [_of_a_proposal(proposal) for proposal in waiting if not waits_quietly(store, proposal)]
        self._as_of = latest
        self._to_settle = [*consent.notices(store, self._settings), *moving.notices(store, self._settings)]
        self._to_settle += metering.warnings(store)
        self._team.update()

    def _update_lessons(self, since: int | None) -> None:
        store = self._store
        notices = {key: one for key, one in self._lessons.items() if one.key not in self._told}
        if since is None:
            changed = [lesson.id for lesson in store.lessons_changed_after(store.now() - _NEWS_FOR)]
        else:
            changed = store.changed_since("lesson", since)
        for key in changed:
            notices.pop(key, None)
            lesson = store.lessons.get(key)
            news = news_of(store, lesson) if lesson else None
            if lesson and news and news.key not in self._told:
                notices[key] = Notice(news.key, lesson.project, news.text, lesson=key, is_a_loss=news.is_a_loss)
        notices.pop("vet", None)
        if "vet" not in self._told:
            for line in vetting.unvetted_notice(store):
                notices["vet"] = Notice("vet", None, line)
        latest = list(notices)[-50:]
        self._lessons = {key: notice for key, notice in notices.items() if notice.is_a_loss or key in latest}


class _Seen(NamedTuple):
    root: Path
    stamp: object
    news: Notice | None


class TeamNotices:
    """This finds the repositories whose shared gates the owner has not trusted. The hot path only names a folder."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._news: list[Notice] = []
        self._visited: deque[str] = deque(maxlen=_MOST_PROJECTS)
        self._seen: dict[str, _Seen] = {}  # by project
        self._as_of = 0

    def news(self, folder: str | None) -> list[Notice]:
        """The handler's thread calls it. What is in this folder is known after the next update."""
        if folder:
            self._visited.append(folder)
        return self._news

    def update(self) -> None:
        store = self._store
        roots: dict[str, Path] = {}
        latest = store.last_event("gate")
        if latest != self._as_of:
            roots = {project: seen.root for project, seen in self._seen.items()}
        folders = [self._visited.popleft() for _ in range(len(self._visited))]
        if folders:
            # The hot path names a project's first checkout, but the turn may have been in another.
            folders += [call.project for call in store.calls.latest(5, tool=TURN_MARK) if call.project]
        for folder in folders:
            if root := team.root_of(folder):
                roots[store.projects.locate(str(root)).project] = root
        for project, root in roots.items():
            self._look(project, root, latest)
        self._seen = dict(list(self._seen.items())[-_MOST_PROJECTS:])
        self._as_of = latest
        self._news = [seen.news for seen in self._seen.values() if seen.news]

    def _look(self, project: str, root: Path, latest: int) -> None:
        seen = self._seen.pop(project, None)
        try:
            stats = {name: file.lstat() for name, file in team.listed(root).items()}
            stamp = (root, latest, [(name, stat.st_ctime_ns, stat.st_size) for name, stat in stats.items()])
            news = seen.news if seen and seen.stamp == stamp else self._read(project, root)
            self._seen[project] = _Seen(root, stamp, news)
        except StoreUnavailable:
            raise
        except (GuardError, OSError):  # `gates trust` names the fault
            return

    def _read(self, project: str, root: Path) -> Notice | None:
        """It quotes nothing from the files, which are a stranger's."""
        store = self._store
        shared = team.read_all(root)
        found = team.differences(store, project, shared)
        found = [one for one in found if one.trusted or not (one.gate and offering.was_offered(store, one.gate))]
        if not found:
            return None
        state = repr([project, [(one.name, one.gate and one.gate.model_dump(exclude_defaults=True)) for one in shared]])
        key = "shared " + hashlib.sha256(state.encode("utf-8", "replace")).hexdigest()[:12]
        how = "run `reflection-guard gates trust` in a terminal there."
        if team.trusted_in(store, project):
            text = f"This repository's shared gates have changed. What you trusted holds until you {how}"
        else:
            text = f"This repository has {counted(len(found), 'shared gate')}. None binds you until you {how}"
        return Notice(key, project, text)
