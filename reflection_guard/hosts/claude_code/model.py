"""One `claude -p` for each request, with no tools and no hooks."""

import asyncio
import json
import os
import re
import signal
import subprocess
from contextlib import suppress
from tempfile import TemporaryDirectory
from typing import Any

from reflection_guard.hosts.claude_code.lender import CONFINED, LOG_IN, START_UP, agreed, consent, environment
from reflection_guard.llm.model import Completion, ModelError, Request
from reflection_guard.settings import Settings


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
                    *(given.program, *CONFINED, "--model", settings.claude_model),
                    f"--system-prompt={request.system_with_schema()}",
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    cwd=empty,
                    env=environment(given) | {"CLAUDE_CODE_MAX_RETRIES": str(settings.model_retries)},
                    start_new_session=True,
                )
            except OSError as error:
                cause = f"Can't run {given.program}: {error.strerror}. Run `install claude-code` again."
                raise ModelError(cause, fatal=True) from error
            try:
                async with asyncio.timeout(START_UP + settings.model_timeout * request.patience):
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
        return ModelError(f"{LOG_IN} It said: {text}", fatal=True)
    if status in (402, 429) or re.search(r"(?i)usage limit|hit your.*limit|credit balance", text):
        return ModelError(f"Claude Code's quota is spent. Turns wait until it is back. It said: {text}", fatal=True)
    return ModelError(f"Claude Code failed: {text or 'no text'}", outage=bool(text) and status not in (400, 413))
