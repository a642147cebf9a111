"""A host's program is run for our requests once the owner has agreed. This module keeps the answer, and starts it."""

import os
import re
import shutil
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from reflection_guard.errors import GuardError
from reflection_guard.hosts.host import Check
from reflection_guard.records import Record, parse
from reflection_guard.text.files import write_whole
from reflection_guard.workspace import config_folder

if TYPE_CHECKING:
    from reflection_guard.llm.model import Lender
    from reflection_guard.settings import Settings

START_UP = 30  # seconds that the program may take on top of the model's


class Consent(Record):
    """This holds the owner's answer, and where the program was: the daemon may be started with another PATH."""

    lends: bool = False
    program: str = ""
    path: str = ""
    config_dir: str = ""


class HostProgram(NamedTuple):
    host: str
    title: str
    command: str
    config_variable: str  # names the folder that holds its login
    # The variables that tell it that it runs inside a session of its own. The daemon may have been started from one.
    of_a_session: str
    variables: Mapping[str, str]  # set for every run
    login_status: tuple[str, ...]  # arguments that end well if it is logged in; none if it has no such command
    log_in: str  # what to tell an owner who is not


class OneShotLending(ABC):
    """This is the part of a host's `OneShot` that all hosts share."""

    program: HostProgram

    @abstractmethod
    def terms(self, settings: "Settings") -> str: ...

    @abstractmethod
    def model(self, settings: "Settings") -> "Lender": ...

    @abstractmethod
    def vet(self, given: Consent) -> None:
        """Raise if this version of the program can't lend its model safely."""

    def _file(self) -> Path:
        return config_folder() / f"{self.program.host}-model.json"

    def consent(self) -> Consent | None:
        """Return None if the owner has not been asked."""
        try:
            return parse(Consent, self._file().read_bytes())
        except (OSError, GuardError):
            return None

    def agreed(self) -> bool | None:
        return given.lends if (given := self.consent()) else None

    def answer(self, *, lends: bool) -> None:
        given = Consent()
        if lends:
            if not (found := shutil.which(self.program.command)):
                raise GuardError(f"`{self.program.command}` is not on the PATH. Put it there, and install again.")
            config_dir = os.environ.get(self.program.config_variable, "")
            given = Consent(lends=True, program=os.path.abspath(found), path=os.environ["PATH"], config_dir=config_dir)
            self.vet(given)
        write_whole(self._file(), given.model_dump_json())

    def forget_the_answer(self) -> None:
        self._file().unlink(missing_ok=True)

    def environment(self, given: Consent) -> dict[str, str]:
        program = self.program
        dropped = re.compile(rf"REFLECTION_GUARD_.*|{program.config_variable}|{program.of_a_session}")
        inherited = {name: value for name, value in os.environ.items() if not dropped.fullmatch(name)}
        ours = {"PATH": given.path, "REFLECTION_GUARD_BUILDING": "1", **program.variables}
        return inherited | ours | ({program.config_variable: given.config_dir} if given.config_dir else {})

    def run(self, given: Consent, *arguments: str) -> subprocess.CompletedProcess[str]:
        try:
            return subprocess.run(
                [given.program, *arguments],
                env=self.environment(given),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=START_UP,
                check=False,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            cure = f"Run `install {self.program.host}` again."
            raise GuardError(f"Can't run {given.program} ({error}). {cure}") from error

    def check(self) -> Check:
        given = self.consent()
        program = self.program
        if not (given and given.lends):
            return Check(True, f"{program.title} does not lend its model. `install {program.host} --lend` lets it.")
        if not program.login_status:
            return Check(True, f"{program.title} lends its model.")
        try:
            logged_in = self.run(given, *program.login_status).returncode == 0
        except GuardError as error:
            return Check(False, str(error))
        return Check(logged_in, f"{program.title} is logged in, and lends its model." if logged_in else program.log_in)
