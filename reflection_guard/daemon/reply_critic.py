"""Holds a reply for the critic, if that is on. It is the one place where a hook waits for a model."""

from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass

from reflection_guard.critic.reply import objection
from reflection_guard.daemon.worker import Worker
from reflection_guard.errors import StoreUnavailable
from reflection_guard.gates.acts import REPLY
from reflection_guard.gates.engine import MAX_REVISIONS, Fired
from reflection_guard.gates.session import Work
from reflection_guard.guarding.hot_path import HotPath
from reflection_guard.llm.models import Models
from reflection_guard.records import ReplyAnswer, ReplyRequest


@dataclass
class ReplyCritic:
    hot: HotPath
    models: Models
    worker: Worker

    def is_wanted(self, request: ReplyRequest, answer: ReplyAnswer) -> bool:
        return bool(
            self.hot.settings.critic
            and answer.action != "revise"
            and (request.attempt or 0) < MAX_REVISIONS
            and not self.hot.trail(request.session).work  # one revision in a turn
            and self.hot.lessons(request.project)
            and not self.hot.is_paused(request.project)
        )

    def critique(self, request: ReplyRequest, answer: ReplyAnswer) -> Future[ReplyAnswer]:
        """The caller waits no longer than `critic_seconds`, and then cancels it."""
        hot = self.hot
        lessons, trail = [lesson.text for lesson in hot.lessons(request.project)], hot.trail(request.session)

        async def criticised() -> ReplyAnswer:
            with suppress(StoreUnavailable):
                if reason := await objection(hot.store, self.models.of(request.host), answer.text, lessons):
                    trail.work = Work()
                    hot.keeper.fired([Fired("critic", "revise", False)], request.session, REPLY, {"text": answer.text})
                    return answer.but(action="revise", reason=reason, gate="critic")
            return answer

        return self.worker.submit(criticised())
