"""One `claude -p` for each request, with no tools and no hooks."""

import json
import re
from pathlib import Path
from typing import Any

from reflection_guard.hosts.claude_code.lender import CONFINED, LOG_IN, model_name
from reflection_guard.hosts.lent_model import Invocation, LentModel
from reflection_guard.llm.model import Completion, ModelError, Request


class ClaudeCodeModel(LentModel):
    def prepare(self, request: Request, folder: Path) -> Invocation:
        return Invocation(
            (*CONFINED, "--model", model_name(self.settings), f"--system-prompt={request.system_with_schema()}"),
            # Even with no tools, Claude Code reads the file that "@path" names and sends it along.
            re.sub(r"(?<![A-Za-z0-9])@", r"\\u0040", request.prompt),
            {"CLAUDE_CODE_MAX_RETRIES": str(self.settings.model_retries)},
        )

    def completion(self, printed: bytes, complaint: bytes) -> Completion:
        try:
            output = json.loads(printed)
            result: dict[str, Any] = output[-1] if isinstance(output, list) else output  # a list if verbose is set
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
        return ModelError(f"{LOG_IN} It said: {text}", fatal=True)
    if status in (402, 429) or re.search(r"(?i)usage limit|hit your.*limit|credit balance", text):
        return ModelError(f"Claude Code's quota is spent. Turns wait until it is back. It said: {text}", fatal=True)
    return ModelError(f"Claude Code failed: {text or 'no text'}", outage=bool(text) and status not in (400, 413))
