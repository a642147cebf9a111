"""Codex lends its model as one `codex exec` for each request.

It has no one switch for its tools, and a release may add another. So we switch off all that we know of, and then prove
that none is left: a request goes to a server of our own on loopback, which reads it.
"""

import json
import os
import re
import threading
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple

from reflection_guard.errors import GuardError
from reflection_guard.hosts.lending import Consent, HostProgram, Invocation, OneShotLending
from reflection_guard.llm.model import Completion, Fault, ModelError, Request
from reflection_guard.text.files import read_text

if TYPE_CHECKING:
    from reflection_guard.settings import Settings

_EXEC = ("exec", "--json", "--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only")
_FEATURES_OFF = (
    *("shell_tool", "unified_exec", "multi_agent", "multi_agent_v2", "goals", "view_image", "sleep_tool"),
    *("image_generation", "tool_suggest", "hooks", "apps", "plugins", "browser_use", "computer_use", "code_mode"),
    *("code_mode_only", "memories", "unbounded_connection_retries"),
)
_SETTINGS = (
    *(f"features.{name}=false" for name in _FEATURES_OFF),
    "agents.enabled=false",
    "tools.experimental_request_user_input.enabled=false",
    "tools.update_plan.enabled=false",
    "skills.include_instructions=false",
    "skills.bundled.enabled=false",
    "include_environment_context=false",
    "include_permissions_instructions=false",
    "project_doc_max_bytes=0",
    'web_search="disabled"',
    'developer_instructions=""',
    'model_reasoning_effort="low"',
    "notify=[]",
)
# A model's entry in the catalogue gives it tools that no setting takes away.
_ENTRY_WITHOUT_TOOLS: dict[str, Any] = {
    "tool_mode": None,
    "apply_patch_tool_type": None,
    "multi_agent_version": None,
    "experimental_supported_tools": [],
    "supports_search_tool": False,
}


class _Confinement(NamedTuple):
    """This is what takes the tools from one release of Codex, under one state of the owner's settings."""

    catalogue: str
    mcp_servers: list[str]

    def invocation(self, request: Request, folder: Path, *more_settings: str) -> Invocation:
        catalogue = folder / "models.json"
        catalogue.write_text(self.catalogue, "utf-8")
        instructions = folder / "instructions.md"
        instructions.write_text(request.system_with_schema(), "utf-8", "replace")
        servers = ", ".join(f"{_quoted(name)} = {{enabled = false}}" for name in self.mcp_servers)
        settings = [
            *_SETTINGS,
            f"mcp_servers={{{servers}}}",
            f"model_catalog_json={_quoted(catalogue)}",
            f"model_instructions_file={_quoted(instructions)}",
            *more_settings,
        ]
        arguments = [*_EXEC, *(part for setting in settings for part in ("-c", setting)), "-"]
        # "$name" would make Codex send the skill of that name along.
        return Invocation(arguments, re.sub(r"\$(?=\w)", r"\\u0024", request.prompt))


class CodexLending(OneShotLending):
    sent_with = "your global AGENTS.md and no tools"
    account = "your own ChatGPT plan or API key"
    program = HostProgram(
        command="codex", config_variable="CODEX_HOME", of_a_session=r"CODEX_(?:THREAD_ID|TOOL_CALL_ID|SANDBOX\w*|CI)"
    )

    def __init__(self, host: str, title: str) -> None:
        super().__init__(host, title)
        self._proven: dict[object, _Confinement] = {}

    def vet(self, given: Consent) -> None:
        self._confinement(given)

    def prepare(self, given: Consent, request: Request, settings: "Settings", folder: Path) -> Invocation:
        return self._confinement(given).invocation(request, folder)

    def _confinement(self, given: Consent) -> _Confinement:
        """The proof is made again after Codex or its settings have changed."""
        config = Path(given.config_dir or Path.home() / ".codex").expanduser() / "config.toml"
        state = tuple((file, file.stat().st_ctime_ns) for file in (Path(given.program), config) if file.exists())
        proven = self._proven.get(state)
        if not proven:
            proven = self._read_confinement(given, config)
            self._prove(given, proven)
            self._proven = {state: proven}
        return proven

    def _read_confinement(self, given: Consent, config: Path) -> _Confinement:
        try:
            models = json.loads(self.run(given, Invocation(["debug", "models", "--bundled"])).stdout)["models"]
            servers = [one["name"] for one in json.loads(self.run(given, Invocation(["mcp", "list", "--json"])).stdout)]
            chosen = tomllib.loads(read_text(config)).get("model") if config.exists() else None
            if chosen and chosen not in [entry["slug"] for entry in models]:
                models.append(models[0] | {"slug": chosen, "use_responses_lite": False})
            return _Confinement(json.dumps({"models": [entry | _ENTRY_WITHOUT_TOOLS for entry in models]}), servers)
        except (ValueError, LookupError, TypeError) as error:
            raise GuardError(
                f"this Codex can't list its models and MCP servers. Update it or mend {config}, and install again."
            ) from error

    def _prove(self, given: Consent, confinement: _Confinement) -> None:
        with _listening() as (url, requests), TemporaryDirectory(prefix="judge-") as folder:
            provider = f'{{name = "proof", base_url = "{url}", request_max_retries = 0, stream_max_retries = 0}}'
            settings = ('model_provider="reflection-guard"', f"model_providers.reflection-guard={provider}")
            run = confinement.invocation(Request("Answer in one word.", "Say OK.", "check"), Path(folder), *settings)
            no_proxy = f"127.0.0.1,{os.environ.get('NO_PROXY') or os.environ.get('no_proxy', '')}"
            done = self.run(given, run._replace(variables=dict.fromkeys(("NO_PROXY", "no_proxy"), no_proxy)), folder)
        if not requests:
            raise GuardError(f"Codex made no request that we could check for tools. It said: {done.stderr[-200:]}")
        tools = sorted({name for request in requests for name in _tools_in(request)})
        if tools:
            raise GuardError(
                f"this Codex offers its model tools that we can't switch off ({', '.join(tools)}), so your turns are "
                "not sent to it. Update reflection-guard, or set up a provider."
            )

    def completion(self, printed: bytes, complaint: bytes) -> Completion:
        text = ""
        failure = complaint.decode("utf-8", "replace")[-300:]
        for line in printed.splitlines():
            with suppress(ValueError, LookupError, TypeError):
                event = json.loads(line)
                if event["type"] == "item.completed" and event["item"]["type"] == "agent_message":
                    text = event["item"]["text"]
                elif event["type"] == "turn.failed":
                    failure = event["error"]["message"]
                elif event["type"] == "turn.completed":
                    return Completion(text, "codex", event["usage"]["input_tokens"], event["usage"]["output_tokens"])
        raise _explained(failure)


def _explained(failure: str) -> ModelError:
    """Codex gives the cause only in words."""
    if re.search(r"\b401\b|(?i:not logged in|sign in again)", failure):
        cure = f"Codex is not logged in. Run `codex login`. It said: {failure}"
        return ModelError(cure, fatal=True, code=Fault.ACCOUNT)
    if re.search(r"\b429\b|(?i:usage limit|quota)", failure):
        return ModelError(f"Codex's quota is spent. Turns wait until it is back. It said: {failure}", fatal=True)
    return ModelError(f"Codex failed: {failure}", outage="context window" not in failure)


def _quoted(text: object) -> str:
    return json.dumps(str(text), ensure_ascii=False)  # which is a TOML string too


def _tools_in(request: dict[str, Any]) -> list[str]:
    """Some models get their tools as an item of the input."""
    tools = [tool for holder in (request, *request.get("input", ())) for tool in holder.get("tools") or ()]
    return [str(tool.get("name") or tool.get("type")) for tool in tools]


@contextmanager
def _listening() -> Iterator[tuple[str, list[dict[str, Any]]]]:
    """Give an address on loopback that refuses every request, and the list in which it keeps their bodies."""
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

    requests: list[dict[str, Any]] = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            with suppress(ValueError, TypeError):
                requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_error(400)

        def log_message(self, format: str, *args: object) -> None:
            """Nothing is logged, since the terminal is that of `install`."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1", requests
        finally:
            server.shutdown()
