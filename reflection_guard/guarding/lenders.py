"""The models that hosts lend to a process of ours."""

import asyncio
from contextlib import suppress

from reflection_guard import hosts
from reflection_guard.errors import GuardError
from reflection_guard.guarding.client import Client
from reflection_guard.llm.model import Completion, Lender, ModelError, Request
from reflection_guard.settings import Settings
from reflection_guard.workspace import Workspace


def one_shot_lenders(settings: Settings) -> dict[str, Lender]:
    """Those that any process can start."""
    return {host.name: host.one_shot.model(settings) for host in hosts.every() if host.one_shot}


class ThroughTheDaemon:
    """A model that a running host lends to the daemon, for a command that reads history."""

    name, offered, expected = "host", True, True

    def __init__(self, workspace: Workspace, host: str) -> None:
        self._client, self._host = Client(workspace), host

    async def complete(self, request: Request) -> Completion:
        job = {"system": request.system_with_schema(), "prompt": request.prompt, "purpose": request.purpose}
        body = job | {"host": self._host, "patience": request.patience}
        try:
            return Completion(**await asyncio.to_thread(self._client.post, "/v1/host/ask", body, 3600))
        except GuardError as error:
            raise ModelError(str(error)) from error


def lender_for_history(settings: Settings, workspace: Workspace) -> dict[str, Lender]:
    """One at most, so that the owner is told where it all goes."""
    for host, lender in one_shot_lenders(settings).items():
        if lender.offered:
            return {host: lender}
    with suppress(GuardError):
        for host in Client(workspace).post("/v1/refresh", {"hurry": False}).get("lenders", []):
            return {host: ThroughTheDaemon(workspace, host)}
    return {}
