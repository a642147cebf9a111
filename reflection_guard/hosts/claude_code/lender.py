"""Claude Code's own model, on the owner's login: one `claude -p` for each request, with no tools and no hooks."""

import asyncio
import json
import os
import re
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from reflection_guard.errors import GuardError
from reflection_guard.hosts.host import Check
from reflection_guard.llm.model import Completion, ModelError, Request
from reflection_guard.records import Record, parse
from reflection_guard.settings import PREFIX, Settings
from reflection_guard.text.files import write_whole
from reflection_guard.workspace import config_folder

# Not --bare, which never reads the login.
_CONFINED = (
    *("--print", "--safe-mode", "--tools", "", "--strict-mcp-config", "--disable-slash-commands"),
    *("--no-session-persistence", "--output-format", "json"),
)
_START_UP = 30  # seconds that the program may take on top of the model's
# What tells Claude Code that it runs inside a session of its own. The daemon may have been started from one.
_OF_A_SESSION = re.compile(
    r"CLAUDECODE|CLAUDE_(?:PROJECT_DIR|ENV_FILE|PID|PLUGIN_\w+|CODE_(?:ENTRYPOINT|SSE_PORT|SESSION_\w+|CHILD_SESSION))"
)
_LOG_IN = "Claude Code is not logged in, so its model can't judge. Run `claude auth login`."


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


def terms(settings: Settings) -> str:
    return (
        f"Claude Code can lend its model ({settings.claude_model}), which finds far more lessons than the local judge. "
        "Your turns then go to it once more, in batches, with no tools. That spends the tokens of your own Claude "
        f"plan or API key, in at most {settings.host_calls_per_day} calls a day."
    )


def model(settings: Settings) -> "ClaudeCodeModel":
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
        if lacking := [flag for flag in _CONFINED if flag.startswith("--") and flag not in offered]:
            raise GuardError(f"this Claude Code has no {', '.join(lacking)}. Run `claude update`, and install again.")
    write_whole(_file(), given.model_dump_json())


def forget_the_answer() -> None:
    _file().unlink(missing_ok=True)


def _environment(given: Consent) -> dict[str, str]:
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not (name.startswith(PREFIX) or name == "CLAUDE_CONFIG_DIR" or _OF_A_SESSION.fullmatch(name))
    }
    ours = {"PATH": given.path, f"{PREFIX}BUILDING": "1", "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1"}
    return inherited | ours | ({"CLAUDE_CONFIG_DIR": given.config_dir} if given.config_dir else {})


def _run(given: Consent, *arguments: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            [given.program, *arguments],
            env=_environment(given),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=_START_UP,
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
    return Check(logged_in, "Claude Code is logged in, and lends its model." if logged_in else _LOG_IN)


class ClaudeCodeModel:
    name = "host"

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    @property
    def offered(self) -> bool:
        return bool(agreed())

    @property
    def expected(self) -> bool:
        return self.offered

    async def complete(self, request: Request) -> Completion:
        if not ((given := consent()) and given.lends):
            raise ModelError("Claude Code no longer lends its model.", fatal=True)
        settings = self._settings
        # Even with no tools, Claude Code reads the file that "@path" names and sends it along.
        text = re.sub(r"(?<![A-Za-z0-9])@", r"\\u0040", request.prompt)
        with TemporaryDirectory(prefix="judge-", ignore_cleanup_errors=True) as empty:
            try:
                process = await asyncio.create_subprocess_exec(
                    *(given.program, *_CONFINED, "--model", settings.claude_model),
                    f"--system-prompt={request.system_with_schema()}",
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    cwd=empty,
                    env=_environment(given) | {"CLAUDE_CODE_MAX_RETRIES": str(settings.model_retries)},
                    start_new_session=True,
                )
            except OSError as error:
                cause = f"Can't run {given.program}: {error.strerror}. Run `install claude-code` again."
                raise ModelError(cause, fatal=True) from error
            try:
                async with asyncio.timeout(_START_UP + settings.model_timeout * request.patience):
                    printed, complaint = await process.communicate(text.encode("utf-8", "replace"))
            except TimeoutError as error:
                raise ModelError("Claude Code did not answer in time.") from error
            finally:
                if process.returncode is None:
                    with suppress(ProcessLookupError, PermissionError):
                        os.killpg(process.pid, signal.SIGKILL)
                    await process.wait()
        return _completion(printed, complaint)


def _completion(printed: bytes, complaint: bytes) -> Completion:
    try:
        output = json.loads(printed)
        result: dict[str, Any] = output[-1] if isinstance(output, list) else output  # a list if the user set verbose
        text, usage = str(result.get("result") or ""), result.get("usage") or {}
    except (ValueError, LookupError, AttributeError) as error:
        raise ModelError(f"Claude Code failed: {(complaint or printed).decode('utf-8', 'replace')}") from error
    if result.get("is_error") or not text:
        raise _explained(text, result.get("api_error_status"))
    read = sum(usage.get(f"{kind}input_tokens") or 0 for kind in ("", "cache_creation_", "cache_read_"))
    name = next(iter(result.get("modelUsage") or {}), "claude")
    return Completion(text, name, read, usage.get("output_tokens") or 0, result.get("total_cost_usd"))


def _explained(text: str, status: int | None) -> ModelError:
    if status == 401 or "/login" in text:
        return ModelError(f"{_LOG_IN} It said: {text}", fatal=True)
    if status in (402, 429) or re.search(r"(?i)usage limit|hit your.*limit|credit balance", text):
        return ModelError(f"Claude Code's quota is spent. Turns wait until it is back. It said: {text}", fatal=True)
    return ModelError(f"Claude Code failed: {text or 'no text'}", outage=bool(text) and status not in (400, 413))
