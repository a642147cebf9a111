"""Claude Code's own model, on the owner's login: their agreement to lend it, and how it is started."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import TYPE_CHECKING

from reflection_guard.errors import GuardError
from reflection_guard.hosts.host import Check
from reflection_guard.records import Record, parse
from reflection_guard.text.files import write_whole
from reflection_guard.workspace import config_folder

if TYPE_CHECKING:
    from reflection_guard.llm.host import Lender
    from reflection_guard.settings import Settings

# Not --bare, which never reads the login.
CONFINED = (
    *("--print", "--safe-mode", "--tools", "", "--strict-mcp-config", "--disable-slash-commands"),
    *("--no-session-persistence", "--output-format", "json"),
)
START_UP = 30  # seconds that the program may take on top of the model's
# What tells Claude Code that it runs inside a session of its own. The daemon may have been started from one.
_OF_A_SESSION = re.compile(
    r"CLAUDECODE|CLAUDE_(?:PROJECT_DIR|ENV_FILE|PID|PLUGIN_\w+|CODE_(?:ENTRYPOINT|SSE_PORT|SESSION_\w+|CHILD_SESSION))"
)
LOG_IN = "Claude Code is not logged in, so its model can't judge. Run `claude auth login`."


class Consent(Record):
    """The owner's answer, and where the program was: the daemon may be started with another PATH."""

    lends: bool = False
    program: str = ""
    path: str = ""
    config_dir: str = ""


def _file() -> Path:
    return config_folder() / "claude-code-model.json"


def consent() -> Consent | None:
    """None if the owner has not been asked."""
    try:
        return parse(Consent, _file().read_bytes())
    except (OSError, GuardError):
        return None


def agreed() -> bool | None:
    return given.lends if (given := consent()) else None


def terms(settings: "Settings") -> str:
    return (
        f"Claude Code can lend its model ({settings.claude_model}), which finds far more lessons than the local judge. "
        "Your turns then go to it once more, in batches, with no tools. That spends the tokens of your own Claude "
        f"plan or API key, in at most {settings.host_calls_per_day} calls a day."
    )


def model(settings: "Settings") -> "Lender":
    from reflection_guard.hosts.claude_code.model import ClaudeCodeModel

    return ClaudeCodeModel(settings)


def answer(*, lends: bool) -> None:
    """Raises if this Claude Code can't lend its model safely."""
    given = Consent()
    if lends:
        program = shutil.which("claude")
        if not program:
            raise GuardError("`claude` is not on the PATH. Put it there, and install again.")
        config_dir = os.environ.get("CLAUDE_CONFIG_DIR", "")
        given = Consent(lends=True, program=os.path.abspath(program), path=os.environ["PATH"], config_dir=config_dir)
        offered = _run(given, "--help").stdout
        if lacking := [flag for flag in CONFINED if flag.startswith("--") and flag not in offered]:
            raise GuardError(f"this Claude Code has no {', '.join(lacking)}. Run `claude update`, and install again.")
    write_whole(_file(), given.model_dump_json())


def forget_the_answer() -> None:
    _file().unlink(missing_ok=True)


def environment(given: Consent) -> dict[str, str]:
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not (name.startswith("REFLECTION_GUARD_") or name == "CLAUDE_CONFIG_DIR" or _OF_A_SESSION.fullmatch(name))
    }
    ours = {"PATH": given.path, "REFLECTION_GUARD_BUILDING": "1", "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1"}
    return inherited | ours | ({"CLAUDE_CONFIG_DIR": given.config_dir} if given.config_dir else {})


def _run(given: Consent, *arguments: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            [given.program, *arguments],
            env=environment(given),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=START_UP,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise GuardError(f"Can't run {given.program} ({error}). Run `install claude-code` again.") from error


def check() -> Check:
    given = consent()
    if not (given and given.lends):
        return Check(True, "Claude Code does not lend its model. `install claude-code --lend` lets it.")
    try:
        logged_in = _run(given, "auth", "status").returncode == 0
    except GuardError as error:
        return Check(False, str(error))
    return Check(logged_in, "Claude Code is logged in, and lends its model." if logged_in else LOG_IN)
