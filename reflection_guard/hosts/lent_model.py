"""A model behind a host's program, which is run once for each request, in an empty folder."""

import asyncio
import os
import signal
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from reflection_guard.hosts.one_shot import START_UP, Consent, OneShotLending
from reflection_guard.llm.model import Completion, ModelError, Request
from reflection_guard.settings import Settings


class Invocation(NamedTuple):
    arguments: Sequence[str]
    text: str  # for its standard input
    variables: Mapping[str, str]


class LentModel(ABC):
    name = "host"

    def __init__(self, lending: OneShotLending, settings: Settings) -> None:
        self.lending, self.settings = lending, settings

    @abstractmethod
    def prepare(self, request: Request, folder: Path) -> Invocation:
        """The program runs in this folder, which is removed afterwards."""

    @abstractmethod
    def completion(self, printed: bytes, complaint: bytes) -> Completion: ...

    @property
    def offered(self) -> bool:
        return bool(self.lending.agreed())

    @property
    def expected(self) -> bool:
        return self.offered

    async def complete(self, request: Request) -> Completion:
        if not ((given := self.lending.consent()) and given.lends):
            raise ModelError(f"{self.lending.program.title} no longer lends its model.", fatal=True)
        with TemporaryDirectory(prefix="judge-", ignore_cleanup_errors=True) as empty:
            seconds = START_UP + self.settings.model_timeout * request.patience
            return self.completion(*await self._run(given, self.prepare(request, Path(empty)), empty, seconds))

    async def _run(self, given: Consent, run: Invocation, folder: str, seconds: float) -> tuple[bytes, bytes]:
        program = self.lending.program
        try:
            process = await asyncio.create_subprocess_exec(
                given.program,
                *run.arguments,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=folder,
                env=self.lending.environment(given) | dict(run.variables),
                start_new_session=True,
            )
        except OSError as error:
            cause = f"Can't run {given.program}: {error.strerror}. Run `install {program.host}` again."
            raise ModelError(cause, fatal=True) from error
        try:
            async with asyncio.timeout(seconds):
                return await process.communicate(run.text.encode("utf-8", "replace"))
        except TimeoutError as error:
            raise ModelError(f"{program.title} did not answer in time.") from error
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()
