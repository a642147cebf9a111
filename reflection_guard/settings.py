"""Settings come from REFLECTION_GUARD_* variables, then from config.toml in the user's config folder.

Never from the workspace, where the assistant writes.
"""

import json
import os
import shlex
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from reflection_guard import hosts
from reflection_guard.errors import GuardError, explain
from reflection_guard.llm import providers
from reflection_guard.llm.providers import Options
from reflection_guard.records import Listed, in_lower_case, is_skipped
from reflection_guard.text.files import parse_toml, read_text
from reflection_guard.workspace import config_folder

PREFIX = "REFLECTION_GUARD_"
_RETIRED = ("encoder_dir", "download_encoder")  # the settings of earlier releases may hold these


def _from_json(value: object) -> object:
    return json.loads(value) if isinstance(value, str) else value


def _todays_judge(value: object) -> object:
    """Migrate the name by which release 0.1.0's settings knew the local judge."""
    return "local" if in_lower_case(value) == "cues" else value


def _command_line(line: str) -> str:
    if not shlex.split(line):
        raise ValueError("must name a program")
    return line


def _mark(value: object) -> object:
    return {"lenient": 6, "default": 8, "strict": 9}.get(str(in_lower_case(value)), value)


AnyCase = BeforeValidator(in_lower_case)
Folder = Annotated[Path, AfterValidator(lambda path: path.expanduser())]
JUDGES = ("auto", *providers.NAMES, "host", "local")
StrategyName = Literal["cot", "reflexion", "tot", "rewoo", "got"]


def known_judge(name: str) -> str:
    name = name.strip().lower()
    if name not in JUDGES:
        raise ValueError(f"there is no judge {name!r}. Choose from: {', '.join(JUDGES)}")
    return name


if TYPE_CHECKING:
    DeclaredOptions = Options
else:
    # Each provider and each host declares its own settings.
    _declared = [providers.named(name).options for name in providers.NAMES]
    _declared += [host.options for host in hosts.every() if host.options]
    DeclaredOptions = type("DeclaredOptions", tuple(_declared), {})


class Settings(BaseSettings, DeclaredOptions):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, enable_decoding=False, extra="forbid")

    workspace: Folder | None = Field(None, description="Where the data lives; else the installed host's")
    skip_sessions: Annotated[list[str], Listed] = Field(
        ["acp", "subagent", "voice", "glasses", "smart-glasses", "smartglasses", "cron", "heartbeat"],
        description="A session teaches nothing if a part of its key, between colons, is one of these",
    )
    decay_days: float = Field(14, gt=0, le=36500, description="Days that a lesson stays among the top three")
    lesson_tokens: int = Field(
        1000, ge=0, description="Tokens for the lessons that a session gets beside the top three"
    )
    notices: bool = Field(True, description="Whether a line in the chat tells you of new lessons and proposals")
    history_days: float = Field(30, ge=0, description="Days that calls and replies are kept to replay gates")

    judge: Annotated[str, AfterValidator(known_judge), BeforeValidator(_todays_judge)] = Field(
        "auto", description="The first judge to try"
    )
    prices: Annotated[dict[str, tuple[float, float]], BeforeValidator(_from_json)] = Field(
        {"gemini-2.5-flash": (0.30, 2.50), "gemini-3.5-flash-lite": (0.30, 2.50)},
        description="Dollars for a million tokens in and out, by model",
    )
    host_calls_per_day: int = Field(100, ge=0, description="Calls a day to the host's own model")

    builder: Annotated[Literal["auto", "agent", "model", "compiler"], AnyCase] = Field(
        "auto", description="What builds gates; `auto` takes the first of these three that is there and agreed to"
    )
    agent_command: Annotated[str, AfterValidator(_command_line)] = Field(
        "claude-agent-acp", description="Starts an ACP coding agent"
    )
    agent_env: Annotated[list[str], Listed] = Field(
        ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL", "CLAUDE_*"],
        description="Variables that are handed to the agent",
    )
    build_seconds: float = Field(300, gt=0, description="Time limit of a build")
    build_attempts: int = Field(4, ge=1, description="Most drafts in a build")
    build_tokens: int = Field(500_000, ge=1, description="A build starts no call past this many tokens")
    build_dollars: float = Field(1.0, gt=0, description="A build starts no call past this spend")
    strategy: Annotated[StrategyName, AnyCase] = Field("reflexion", description="How a model builds a gate")
    shadow_share: float = Field(
        0.2, gt=0, le=1, description="A gate that would stop more of recent work starts in shadow mode"
    )

    critic: Annotated[bool | Literal["work"], AnyCase] = Field(
        False, description="With `work`, a model holds each turn's work to every lesson; with `true`, only the reply"
    )
    critic_seconds: float = Field(
        30, gt=0, le=600, description="Longest that a reply or a call waits for the critic, if its host allows as much"
    )
    critic_calls_per_day: int = Field(
        200, ge=0, description="Calls a day for reading turns, apart from all other budgets"
    )
    pass_mark: Annotated[float, BeforeValidator(_mark)] = Field(
        8,
        ge=0,
        le=10,
        description="With `strict`, or over 8, a doubtful breach is sent back too; with 3 or less, none is",
    )

    discord_token: SecretStr | None = Field(None, description="The bot's token")
    discord_channel: int | None = Field(None, gt=0, description="The id of the alerts channel")
    discord_approvers: Annotated[list[int], Listed] = Field([], description="The ids of the users whose clicks count")
    token: SecretStr | None = Field(None, description="What clients of `serve --listen` must present")


class BadSettings(GuardError):
    def __init__(self, message: str, names: Iterable[str]) -> None:
        super().__init__(message)
        self.names = list(names)


def config_file() -> Path:
    return config_folder() / "config.toml"


def last_good_file() -> Path:
    return config_folder() / "last-good-config.toml"


def written_in(file: Path) -> dict[str, Any]:
    try:
        written = parse_toml(read_text(file)) if file.exists() else {}
    except GuardError as error:
        raise GuardError(f"{file}: {error}") from error
    values = {key.lower().replace("-", "_"): value for key, value in written.items() if value != ""}
    return {key: value for key, value in values.items() if key not in _RETIRED}


def load_settings() -> Settings:
    return settings_from(written_in(config_file()))


def workspace_setting() -> Path | str | None:
    """Read the workspace's setting, even if some other setting is bad."""
    try:
        return load_settings().workspace
    except GuardError:
        for file in (config_file(), last_good_file()):
            with suppress(GuardError):
                named = os.environ.get(f"{PREFIX}WORKSPACE") or written_in(file).get("workspace")
                return str(named) if named else None
        raise


def settings_from(written: dict[str, Any]) -> Settings:
    file = config_file()
    variables = {name.upper() for name, value in os.environ.items() if value}
    values = {key: value for key, value in written.items() if PREFIX + key.upper() not in variables}
    if private := [key for key in values if key.startswith("_")]:
        raise BadSettings(f"Bad setting in {file}: {private[0]}: unknown key", private)
    try:
        return Settings(**values)
    except ValidationError as error:
        names = dict.fromkeys(str(item["loc"][0]) for item in error.errors())
        places = dict.fromkeys(str(file) if name in values else PREFIX + name.upper() for name in names)
        raise BadSettings(f"Bad setting in {', '.join(places)}: {explain(error)}", names) from error


def unknown_variables() -> list[str]:
    known = {PREFIX + name.upper() for name in (*Settings.model_fields, *_RETIRED, "building", "nested", "url")}
    return sorted(name for name in os.environ if name.startswith(PREFIX) and name not in known)


def skips(settings: Settings, session: str) -> bool:
    return is_skipped(settings.skip_sessions, session)
