"""A coding agent writes a gate over ACP, in a scratch folder that it may not leave."""

import asyncio
import json
import os
import shlex
import shutil
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

import acp
from acp import schema

from reflection_guard.errors import GuardError
from reflection_guard.gates.format import MAX_SOURCE
from reflection_guard.hosts.claude_code.descriptor import sign_in_settings
from reflection_guard.llm.model import Completion, Fault, ModelError, Request
from reflection_guard.settings import PREFIX, Settings
from reflection_guard.text.files import decode

GATE = "gate.toml"
_INHERITED = (
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "TERM",
    "LANG",
    "TMPDIR",
    "*_PROXY",
    "*_proxy",
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
)
# A cloud's own variables go along only where Claude Code is told to sign in there.
_CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": ("AWS_*", "ANTHROPIC_*"),
    "CLAUDE_CODE_USE_VERTEX": (
        "GOOGLE_APPLICATION_*",
        "GOOGLE_CLOUD_*",
        "GCLOUD_*",
        "CLOUD_ML_REGION",
        "CLOUDSDK_*",
        "VERTEX_*",
        "ANTHROPIC_*",
    ),
    "CLAUDE_CODE_USE_FOUNDRY": ("AZURE_*", "ANTHROPIC_*"),
}
# For Claude Code's adapter, which would otherwise apply the user's own hooks and permissions.
_CLAUDE_CODE = {
    "settingSources": [],
    "tools": ["Read", "Write", "Edit"],
    "allowDangerouslySkipPermissions": False,
    "persistSession": False,
    "strictMcpConfig": True,
}


def _sign_in(settings: Settings) -> dict[str, Any]:
    """Give the sign-in from Claude Code's settings, which the adapter is told not to load. No other agent gets it."""
    return sign_in_settings() if _is_claude(settings) else {}


def _is_claude(settings: Settings) -> bool:
    return any(Path(word).name.startswith("claude") for word in shlex.split(settings.agent_command))


def environment(settings: Settings) -> dict[str, str]:
    ours = {s.get_secret_value() for s in (settings.discord_token, settings.token) if s}
    wanted = [*_INHERITED, *settings.agent_env]
    in_its_settings = _sign_in(settings).get("env") or {}
    for switch, patterns in _CLOUDS.items():
        if _is_claude(settings) and str(in_its_settings.get(switch, os.environ.get(switch))).lower() in ("1", "true"):
            wanted += patterns
    passed = {
        name: value
        for name, value in os.environ.items()
        if any(fnmatchcase(name, pattern) for pattern in wanted) and not name.startswith(PREFIX) and value not in ours
    }
    return passed | {f"{PREFIX}BUILDING": "1"}  # our hooks stand down when they see this


class Confined:
    """This is our side of the protocol. It grants reading and editing inside the folder, and nothing else."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.dollars: float | None = None  # what the session has cost so far, if the agent says

    def _inside(self, path: object) -> bool:
        return isinstance(path, str) and (self.folder / Path(path).expanduser()).resolve().is_relative_to(self.folder)

    def _file(self, path: str) -> Path:
        if not self._inside(path):
            raise acp.RequestError.invalid_params({"path": "outside the scratch folder"})
        return self.folder / path

    async def request_permission(self, session_id: str, tool_call: Any, options: list[Any], **_: Any) -> Any:
        given = tool_call.raw_input if isinstance(tool_call.raw_input, dict) else {}
        paths = [place.path for place in tool_call.locations or []]
        paths += [value for key, value in given.items() if key.lower().endswith("path")]
        paths += [part.path for part in tool_call.content or [] if getattr(part, "path", None)]
        granted = (
            tool_call.kind in ("read", "edit") and "command" not in given and paths and all(map(self._inside, paths))
        )
        kind = "allow_once" if granted else "reject_once"
        if option := next((option for option in options if option.kind == kind), None):
            return schema.RequestPermissionResponse(
                outcome=schema.AllowedOutcome(option_id=option.option_id, outcome="selected")
            )
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))

    async def read_text_file(self, session_id: str, path: str, **_: Any) -> Any:
        return schema.ReadTextFileResponse(content=decode(self._file(path).read_bytes()))

    async def write_text_file(self, session_id: str, path: str, content: str, **_: Any) -> Any:
        self._file(path).write_text(content, "utf-8")
        return schema.WriteTextFileResponse()

    async def session_update(self, session_id: str, update: Any, **_: Any) -> None:
        """What the agent says counts for nothing; only its file is read, and its bill."""
        if isinstance(update, schema.UsageUpdate) and update.cost and update.cost.currency.upper() == "USD":
            self.dollars = max(self.dollars or 0, update.cost.amount)


class Agent:
    """The loop uses an agent's session like a model: each prompt's answer is the gate file as it then is."""

    def __init__(self, settings: Settings, folder: Path, files: dict[str, str]) -> None:
        self._settings = settings
        self._folder = folder
        self._files = files
        self._private = folder.with_name("sign-in.json")  # outside the folder, so that the model can't read it
        self._command = shlex.split(settings.agent_command)
        self.name = Path(self._command[0]).name
        self._process: asyncio.subprocess.Process | None = None
        self._connection: Any = None
        self._session = ""
        self._client = Confined(folder)
        self._billed = 0.0

    async def complete(self, request: Request) -> Completion:
        try:
            if not self._session:
                await self._start()
            response = await self._connection.prompt(
                session_id=self._session, prompt=[schema.TextContentBlock(type="text", text=request.prompt)]
            )
        except (acp.RequestError, OSError, EOFError, ValueError) as error:
            cause = f"The agent {self.name} crashed or refused: {error}"
            raise ModelError(cause, fatal=True, code=Fault.ACCOUNT) from error
        usage = response.usage
        tokens = (usage.input_tokens, usage.output_tokens) if usage else (0, 0)
        cost = None
        if (total := self._client.dollars) is not None:
            cost = total - self._billed
            self._billed = total
        return Completion(self._gate(), self.name, tokens[0], tokens[1], cost)

    def _gate(self) -> str:
        for name, text in self._files.items():
            file = self._folder / name
            if not file.is_file() or file.stat().st_size != len(text.encode()) or file.read_bytes() != text.encode():
                raise ModelError(f"The agent {self.name} edited {name}, which is not its to change.", fatal=True)
        gate = self._folder / GATE
        if gate.is_symlink() or not gate.is_file():
            return ""
        with gate.open("rb") as text_file:
            return decode(text_file.read(MAX_SOURCE + 1))

    async def _start(self) -> None:
        # In a process group of its own, so that whatever it starts ends with it.
        self._process = process = await asyncio.create_subprocess_exec(
            shutil.which(self._command[0]) or self._command[0],
            *self._command[1:],
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
            cwd=self._folder,
            env=environment(self._settings),
            start_new_session=True,
            limit=16 << 20,
        )
        self._connection = acp.connect_to_agent(cast(acp.Client, self._client), process.stdin, process.stdout)
        files = schema.FileSystemCapabilities(read_text_file=True, write_text_file=True)
        await self._connection.initialize(
            protocol_version=acp.PROTOCOL_VERSION, client_capabilities=schema.ClientCapabilities(fs=files)
        )
        options: dict[str, Any] = dict(_CLAUDE_CODE)
        sign_in = _sign_in(self._settings)
        if sign_in:
            # As an object it would go on the command line, where any user can read a key.
            self._private.write_text(json.dumps(sign_in), "utf-8")
            options["settings"] = str(self._private)
        session = await self._connection.new_session(
            cwd=str(self._folder), mcp_servers=[], claudeCode={"options": options}
        )
        modes = session.modes
        if modes and modes.current_mode_id != "default" and any(mode.id == "default" for mode in modes.available_modes):
            await self._connection.set_session_mode(session_id=session.session_id, mode_id="default")
        self._session = session.session_id

    async def close(self) -> None:
        if self._process:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            with suppress(Exception):
                async with asyncio.timeout(5):
                    await self._connection.close()
                    await self._process.wait()


@asynccontextmanager
async def agent_in_scratch(settings: Settings, files: dict[str, str]) -> AsyncIterator[Agent]:
    with TemporaryDirectory(prefix="gate-", ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve() / "work"
        try:
            folder.mkdir()
            for file, text in files.items():
                (folder / file).write_bytes(text.encode())
        except OSError as error:
            raise GuardError(f"Can't write the agent's scratch folder: {error.strerror}.") from error
        agent = Agent(settings, folder, files)
        try:
            yield agent
        finally:
            await agent.close()
