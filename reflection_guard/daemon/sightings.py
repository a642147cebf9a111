"""When each hook was last seen. Hosts' hooks have silently stopped firing before, so `doctor` shows this."""

from reflection_guard.daemon.background import Background
from reflection_guard.text.clean import one_line

_MOST = 50


class Sightings:
    def __init__(self, background: Background) -> None:
        self._store = background.store
        self._unsaved: dict[str, float] = {}
        background.worker.every(60, self._keep_regularly)

    def saw(self, hook: str) -> None:
        if len(self._unsaved) < _MOST:
            self._unsaved[hook] = self._store.now()

    def keep(self) -> None:
        if self._unsaved:
            with self._store.transaction():
                for hook in list(self._unsaved):
                    self._store.remember(f"seen {one_line(hook, 60)}", self._unsaved.pop(hook))

    async def _keep_regularly(self) -> None:
        self.keep()
