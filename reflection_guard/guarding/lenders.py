"""Hosts lend their models to any process of ours, directly or through the daemon."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from reflection_guard import hosts
from reflection_guard.errors import GuardError
from reflection_guard.guarding.client import Client
from reflection_guard.llm.model import Completion, Lender, ModelError, Request
from reflection_guard.settings import Settings
from reflection_guard.workspace import Workspace


def one_shot_lenders(settings: Settings) -> dict[str, Lender]:
    """Give the lent models that any process can start."""
    return {host.name: host.one_shot.model(settings) for host in hosts.every() if host.one_shot}


class ThroughTheDaemon:
    """A command reaches this model through the daemon, to which a running host lends it."""

    name = "host"
    offered = True
    expected = True

    def __init__(self, workspace: Workspace, host: str) -> None:
        self._client = Client(workspace)
        self._host = host

    async def complete(self, request: Request) -> Completion:
        job = {"system": request.system_with_schema(), "prompt": request.prompt, "purpose": request.purpose}
        body = job | {"host": self._host, "patience": request.patience}
        try:
            return Completion(**await asyncio.to_thread(self._client.post, "/v1/host/ask", body, 3600))
        except GuardError as error:
            raise ModelError(str(error)) from error


def reachable_lenders(settings: Settings, workspace: Workspace) -> Iterator[tuple[str, Lender]]:
    """Yield each host whose model a command can ask now, with that model."""
    yield from ((host, lender) for host, lender in one_shot_lenders(settings).items() if lender.offered)
    with suppress(GuardError):
        for host in Client(workspace).post("/v1/refresh", {"hurry": False}).get("lenders", []):
            yield host, ThroughTheDaemon(workspace, host)


def lender_for_history(settings: Settings, workspace: Workspace) -> dict[str, Lender]:
    """Give one at most, so that the owner is told where it all goes."""
    return dict(islice(reachable_lenders(settings, workspace), 1))
