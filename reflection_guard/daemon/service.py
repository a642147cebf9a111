"""Puts together all that runs beside a live session. The daemon serves it over HTTP, and `Guard()` calls it."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future
from functools import partial
from typing import Any

from reflection_guard import hosts
from reflection_guard.chat.command import Commands
from reflection_guard.chat.notices import Notices
from reflection_guard.critic.critic import Critic
from reflection_guard.daemon.background import Background
from reflection_guard.daemon.worker import Job, Signal, Worker
from reflection_guard.guarding.criticism import Criticism
from reflection_guard.guarding.handler import Handler
from reflection_guard.guarding.live import LiveState
from reflection_guard.guarding.sessions import Sessions
from reflection_guard.learning.learner import Learner
from reflection_guard.llm.lending import LendingDesk
from reflection_guard.llm.model import Lender
from reflection_guard.llm.models import Models
from reflection_guard.review import deciding, runs
from reflection_guard.settings import Settings
from reflection_guard.store.store import Store
from reflection_guard.text.clean import one_line

_MOST_HOOKS = 50


class Sightings:
    """When each hook was last seen. Hosts' hooks have silently stopped firing before, so `doctor` shows this."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._unsaved: dict[str, float] = {}

    def saw(self, hook: str) -> None:
        if len(self._unsaved) < _MOST_HOOKS:
            self._unsaved[hook] = self._store.now()

    async def keep(self) -> None:
        if self._unsaved:
            with self._store.transaction():
                for hook in list(self._unsaved):
                    self._store.remember(f"seen {one_line(hook, 60)}", self._unsaved.pop(hook))


class Service:
    def __init__(
        self,
        store: Store,
        settings: Settings,
        lenders: Mapping[str, Lender] | None = None,
        *,
        troubles: tuple[str, ...] = (),
        with_discord: bool = False,
    ) -> None:
        """`troubles` are lines for the owner about how this process started."""
        self.store = store
        self.worker = Worker()
        self.changed = Signal(self.worker.loop)
        self.sightings = Sightings(store)
        models = Models(settings, store, lenders)
        self._models = models
        self.lending = LendingDesk(models, store, hosts.may_lend)
        notices = Notices(store, settings, self.changed.set, troubles)
        self.state = LiveState(store, settings, self.changed.set, notices.take)
        sessions = Sessions(store.workspace.sessions, keeps_work=settings.critic == "work", recall=self.state.recall)
        critic = Critic(store, models, self.worker.submit_holding_text, notices.announce, self._top_three)
        self.handler = Handler(self.state, sessions, Criticism(critic, notices.announce))
        listeners: list[Callable[[], None]] = [partial(runs.start_weekly, store), notices.update]
        self._tasks: list[Job] = []
        if with_discord and settings.discord_token:
            from reflection_guard.chat.discord.bot import Bot

            bot = Bot(store, settings, self.changed.set, self._change)
            listeners.append(bot.look)
            self._tasks.append(bot.run)

        def erase(change: Callable[[Any], Any]) -> None:
            sessions.erase(change)
            notices.erase(change)

        self.background = Background(Learner(store, models), self.state, self.worker, erase, listeners)
        self.commands = Commands(store, self.background.catch_up, self._change, notices.announce)

    def _change(self, key: str, words: str, who: str) -> Future[deciding.Decided]:
        planning = self.worker.submit_holding_text(deciding.change(self.store, self._models, key, words, who))
        planning.add_done_callback(lambda _: self.changed.set())
        return planning

    def _top_three(self, project: str | None) -> list[str]:
        return [lesson.lesson for lesson in self.handler.choice(project).top()]

    def start(self) -> None:
        timed: list[tuple[float, Job]] = [(60, self.sightings.keep)]
        on_a_change = partial(self.worker.whenever, self.changed, self.background.catch_up, linger=0.05)
        self.background.start([on_a_change, *self._tasks], timed, self.sightings.keep)

    def close(self) -> None:
        self.state.close()
        self.worker.stop()
        self.store.db.close()
