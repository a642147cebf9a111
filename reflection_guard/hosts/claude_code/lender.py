"""Claude Code lends its model as one `claude -p` for each request, with no tools and no hooks."""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from pydantic import Field

from reflection_guard.errors import GuardError
from reflection_guard.hosts.lending import Consent, HostProgram, Invocation, OneShotLending
from reflection_guard.llm.model import Completion, Fault, ModelError, Request
from reflection_guard.records import Record

if TYPE_CHECKING:
    from reflection_guard.settings import Settings

# Not --bare, which never reads the login.
_CONFINED = (
    *("--print", "--safe-mode", "--tools", "", "--strict-mcp-config", "--disable-slash-commands"),
    *("--no-session-persistence", "--output-format", "json"),
)


class ClaudeCodeOptions(Record):
    claude_model: str = Field("haiku", min_length=1, description="The model that Claude Code lends")


def _model_name(settings: "Settings") -> str:
    return cast(ClaudeCodeOptions, settings).claude_model


class ClaudeCodeLending(OneShotLending):
    account = "your own Claude plan or API key"
    program = HostProgram(
        command="claude",
        config_variable="CLAUDE_CONFIG_DIR",
        of_a_session=(
            r"CLAUDECODE|CLAUDE_(?:PROJECT_DIR|ENV_FILE|PID|PLUGIN_\w+"
            r"|CODE_(?:ENTRYPOINT|SSE_PORT|SESSION_\w+|CHILD_SESSION))"
        ),
    )

    def what_is_lent(self, settings: "Settings") -> str:
        return f"its model ({_model_name(settings)})"

    def vet(self, given: Consent) -> None:
        offered = self.run(given, Invocation(["--help"])).stdout
        lacking = [flag for flag in _CONFINED if flag.startswith("--") and flag not in offered]
        if lacking:
            raise GuardError(f"this Claude Code has no {', '.join(lacking)}. Run `claude update`, and install again.")

    def prepare(self, given: Consent, request: Request, settings: "Settings", folder: Path) -> Invocation:
        return Invocation(
            (*_CONFINED, "--model", _model_name(settings), f"--system-prompt={request.system_with_schema()}"),
            # Even with no tools, Claude Code reads the file that "@path" names and sends it along.
            re.sub(r"(?<![A-Za-z0-9])@", r"\\u0040", request.prompt),
            {"CLAUDE_CODE_MAX_RETRIES": str(settings.model_retries), "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1"},
        )

    def completion(self, printed: bytes, complaint: bytes) -> Completion:
        try:
            output = json.loads(printed)
            result: dict[str, Any] = output[-1] if isinstance(output, list) else output  # a list if verbose is set
            text = str(result.get("result") or "")
            usage = result.get("usage") or {}
        except (ValueError, LookupError, AttributeError) as error:
            raise ModelError(f"Claude Code failed: {(complaint or printed).decode('utf-8', 'replace')}") from error
        if result.get("is_error") or not text:
            raise _explained(text, result.get("api_error_status"))
        read = sum(usage.get(f"{kind}input_tokens") or 0 for kind in ("", "cache_creation_", "cache_read_"))
        name = next(iter(result.get("modelUsage") or {}), "claude")
        return Completion(text, name, read, usage.get("output_tokens") or 0, result.get("total_cost_usd"))


def _explained(text: str, status: int | None) -> ModelError:
    if status == 401 or "/login" in text:
        cure = f"Claude Code is not logged in. Run `claude auth login`. It said: {text}"
        return ModelError(cure, fatal=True, code=Fault.ACCOUNT)
    if status in (402, 429) or re.search(r"(?i)usage limit|hit your.*limit|credit balance", text):
        return ModelError(f"Claude Code's quota is spent. Turns wait until it is back. It said: {text}", fatal=True)
    failure = f"Claude Code failed: {text or 'no text'}"
    if status in (400, 413):
        return ModelError(failure, outage=False, code=Fault.REFUSED)
    return ModelError(failure, outage=bool(text))
