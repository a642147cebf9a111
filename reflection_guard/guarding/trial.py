"""The handler over state that is only in memory, for `check` and for replays. Nothing is stored."""

import asyncio
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future

from reflection_guard.critic.critic import Critic
from reflection_guard.errors import TooLarge
from reflection_guard.gates.engine import Engine
from reflection_guard.gates.session import Session
from reflection_guard.guarding import routes
from reflection_guard.guarding.criticism import Criticism
from reflection_guard.guarding.deferred import done, waited
from reflection_guard.guarding.handler import Handler
from reflection_guard.guarding.rules import Rules
from reflection_guard.guarding.sessions import Sessions
from reflection_guard.learning.lessons.choosing import ShowableLessons
from reflection_guard.llm.models import Models
from reflection_guard.records import (
    Firing,
    ReplyAnswer,
    ReplyRequest,
    ResultRequest,
    ToolAnswer,
    ToolRequest,
    Turn,
    load_json,
    parse,
)
from reflection_guard.store.queue import Queued, QueuedTurn
from reflection_guard.store.snapshot import HandlerOptions
from reflection_guard.store.store import Store


def criticism_in_turn(store: Store, models: Models) -> Criticism:
    """Return a critic for a trial. Each question is answered before the next call, so use it off any event loop."""
    loop = asyncio.new_event_loop()
    critic = Critic(store, models.of_any_host(), lambda work: done(loop.run_until_complete(work)))
    return Criticism(critic, lambda line: None)


class Trial:
    """Hand calls to its `handler`, and read in `firings` what the gates made of them."""

    def __init__(
        self,
        engine: Engine,
        criticism: Criticism | None = None,
        *,
        keeps_work: bool = False,
        clock: Callable[[], float] = time.time,
    ) -> None:
        """With no `criticism`, a gate that needs the critic asks. With `keeps_work`, it reads each turn too."""
        options = HandlerOptions(keeps_calls=False, critic="work" if keeps_work else False, critic_seconds=600)
        self.rules = Rules(engine, ShowableLessons, options)
        self.firings: list[Firing] = []
        self.handler = Handler(self, Sessions(None, keeps_work=keeps_work), criticism)
        self._clock = clock
        self._timers: set[str] = set()

    def check(self, line: str, project: str) -> ToolAnswer | ReplyAnswer:
        """Answer one of the API's bodies, whichever it is. A turn and a result are answered as allowed."""
        try:
            body = load_json(line)
            if isinstance(body, dict):
                body = {"session": "check", "project": project} | body
            keys = body.keys() if isinstance(body, dict) else ()
            if "user" in keys and "tool" not in keys:
                waited(self.handler.turn(parse(Turn, {"owner": True} | body)))
            elif "ok" in keys:
                self.handler.result(parse(ResultRequest, body))
            elif "text" in keys and "tool" not in keys:
                return waited(self.handler.reply(parse(ReplyRequest, body)))
            else:
                return waited(self.handler.tool(parse(ToolRequest, body)))
        except TooLarge as error:
            return ToolAnswer.model_validate_json(routes.undecided(self.handler, "tool", line.encode(), str(error)))
        return ToolAnswer()

    # The handler's state

    def now(self) -> float:
        return self._clock()

    def record(self, record: Queued) -> None:
        if isinstance(record, Firing):
            self.firings.append(record)

    def keep(self, turns: Callable[[], Iterable[QueuedTurn]]) -> Future[bool]:
        return done(True)

    def spend_exceptions(self, gates: set[str], *, session: Session, call: str) -> bool:
        return False

    def add_timer(self, digest: str) -> None:
        self._timers.add(digest)

    def has_timer(self, digest: str) -> bool:
        return digest in self._timers

    def notice(self, session: str, folder: str | None) -> str:
        return ""
