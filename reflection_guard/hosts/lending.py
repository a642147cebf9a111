"""A host lends its model through its shim, or by a run of its program for each request. The owner's answer decides."""

import os
import re
import shutil
import signal
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, NamedTuple

from reflection_guard.errors import GuardError
from reflection_guard.llm.model import Completion, Fault, Lender, ModelError, Request
from reflection_guard.records import Record, parse
from reflection_guard.text.files import write_whole
from reflection_guard.workspace import config_folder

if TYPE_CHECKING:
    from reflection_guard.settings import Settings

_START_UP = 30  # seconds that the program may take on top of the model's


class Consent(Record):
    """This holds the owner's answer, and where the program was: the daemon may be started with another PATH."""

    lends: bool = False
    program: str = ""
    path: str = ""
    config_dir: str = ""


class Lending:
    """This keeps the owner's answer for one host. It is all that a host needs whose shim lends the model."""

    by_default = True  # whether it lends while the owner has given no answer
    sent_with = "no tools"
    account = "its account"

    def __init__(self, host: str, title: str) -> None:
        self.host = host
        self.title = title

    def what_is_lent(self, settings: "Settings") -> str:
        return "its model"

    def terms(self, settings: "Settings") -> str:
        return (
            f"{self.title} can lend {self.what_is_lent(settings)}, which finds far more lessons than the local judge. "
            f"Your turns then go to it once more, in batches, with {self.sent_with}. That spends the tokens of "
            f"{self.account}, in at most {settings.host_calls_per_day} calls a day."
        )

    def _file(self) -> Path:
        return config_folder() / f"{self.host}-model.json"

    def consent(self) -> Consent | None:
        """Return None if the owner has not been asked. A file that can't be read holds a no."""
        try:
            return parse(Consent, self._file().read_bytes())
        except FileNotFoundError:
            return None
        except (OSError, GuardError):
            return Consent()

    def agreed(self) -> bool | None:
        given = self.consent()
        return given.lends if given else None

    def lends(self) -> bool:
        agreed = self.agreed()
        return self.by_default if agreed is None else agreed

    def answer(self, *, lends: bool) -> None:
        write_whole(self._file(), (self._yes() if lends else Consent()).model_dump_json())

    def _yes(self) -> Consent:
        return Consent(lends=True)

    def forget_the_answer(self) -> None:
        self._file().unlink(missing_ok=True)


class HostProgram(NamedTuple):
    command: str
    config_variable: str  # names the folder that holds its login
    # The variables that tell it that it runs inside a session of its own. The daemon may have been started from one.
    of_a_session: str


class Invocation(NamedTuple):
    arguments: Sequence[str]
    text: str = ""  # for its standard input
    variables: Mapping[str, str] = {}


class OneShotLending(Lending, ABC):
    """The host's program is run once for each request, in an empty folder, on the owner's login."""

    by_default = False
    program: HostProgram

    @abstractmethod
    def vet(self, given: Consent) -> None:
        """Raise if this version of the program can't lend its model safely."""

    @abstractmethod
    def prepare(self, given: Consent, request: Request, settings: "Settings", folder: Path) -> Invocation:
        """Say how to run the program in this folder, which is removed afterwards. It may block."""

    @abstractmethod
    def completion(self, printed: bytes, complaint: bytes) -> Completion:
        """Read what the program wrote to its standard output and its standard error."""

    def model(self, settings: "Settings") -> Lender:
        return _LentModel(self, settings)

    def _yes(self) -> Consent:
        found = shutil.which(self.program.command)
        if not found:
            raise GuardError(f"`{self.program.command}` is not on the PATH. Put it there, and install again.")
        config_dir = os.environ.get(self.program.config_variable, "")
        given = Consent(lends=True, program=os.path.abspath(found), path=os.environ["PATH"], config_dir=config_dir)
        self.vet(given)
        return given

    def environment(self, given: Consent) -> dict[str, str]:
        program = self.program
        dropped = re.compile(rf"REFLECTION_GUARD_.*|{program.config_variable}|{program.of_a_session}")
        inherited = {name: value for name, value in os.environ.items() if not dropped.fullmatch(name)}
        ours = {"PATH": given.path, "REFLECTION_GUARD_BUILDING": "1"}
        return inherited | ours | ({program.config_variable: given.config_dir} if given.config_dir else {})

    def run(self, given: Consent, run: Invocation, folder: Path | str = "/") -> subprocess.CompletedProcess[str]:
        try:
            return subprocess.run(
                [given.program, *run.arguments],
                env=self.environment(given) | dict(run.variables),
                cwd=folder,
                input=run.text,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=_START_UP,
                check=False,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            cause = error.strerror if isinstance(error, OSError) else "it took too long"
            raise GuardError(f"Can't run {given.program}: {cause}. Run `install {self.host}` again.") from error


class _LentModel:
    name = "host"

    def __init__(self, lending: OneShotLending, settings: "Settings") -> None:
        self._lending = lending
        self._settings = settings

    @property
    def offered(self) -> bool:
        return self._lending.lends()

    expected = offered

    async def complete(self, request: Request) -> Completion:
        import asyncio  # not at the top: every command and the checker load the hosts' descriptors

        lending = self._lending
        given = lending.consent()
        if not (given and given.lends):
            raise ModelError(f"{lending.title} no longer lends its model.", fatal=True)
        with TemporaryDirectory(prefix="judge-", ignore_cleanup_errors=True) as folder:
            try:
                run = await asyncio.to_thread(lending.prepare, given, request, self._settings, Path(folder))
            except GuardError as error:
                raise ModelError(str(error), fatal=True, code=Fault.ACCOUNT) from error
            try:
                async with asyncio.timeout(_START_UP + self._settings.model_timeout * request.patience):
                    return lending.completion(*await self._run(given, run, folder))
            except TimeoutError as error:
                raise ModelError(f"{lending.title} did not answer in time.") from error

    async def _run(self, given: Consent, run: Invocation, folder: str) -> tuple[bytes, bytes]:
        import asyncio

        try:
            process = await asyncio.create_subprocess_exec(
                given.program,
                *run.arguments,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=folder,
                env=self._lending.environment(given) | dict(run.variables),
                start_new_session=True,
            )
        except OSError as error:
            cause = f"Can't run {given.program}: {error.strerror}. Run `install {self._lending.host}` again."
            raise ModelError(cause, fatal=True, code=Fault.ACCOUNT) from error
        try:
            return await process.communicate(run.text.encode("utf-8", "replace"))
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()
