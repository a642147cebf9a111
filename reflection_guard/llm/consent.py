"""The owner must agree to what merely lies on the machine: a provider's key in the environment, or a coding agent.

Our own settings need no consent, since to write one is to agree. The answers are kept in the config folder, which
the built-in gate guards.
"""

import os
import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

from pydantic import SecretStr, StrictBool

from reflection_guard.errors import GuardError
from reflection_guard.llm import providers
from reflection_guard.records import Record, parse
from reflection_guard.settings import Settings, config_file
from reflection_guard.store.store import Store
from reflection_guard.text.files import write_whole
from reflection_guard.workspace import config_folder

AGENT = "agent"
AGENT_TERMS = (
    "When you approve a proposal, its lesson, plan and example calls go to the coding agent's provider, and spend the "
    "tokens of the login or key that the agent finds, such as ANTHROPIC_API_KEY."
)


class Answers(Record):
    agreed: dict[str, StrictBool] = {}  # by recipient


class Recipient(NamedTuple):
    """A recipient is a provider or an agent that was found on the machine, and that no setting names or rules out."""

    name: str
    found: str
    terms: str
    setting: str  # the line of the settings that says yes to it

    @property
    def question(self) -> str:
        return f"{self.found}. {self.terms}\nUse it?"

    @property
    def how_to_agree(self) -> str:
        return (
            f"{self.found}, but is not used until you agree. {self.terms} To agree, run `reflection-guard install "
            f"--use-keys`, or write {self.setting} in {config_file()} and run `reflection-guard stop`."
        )


def _file() -> Path:
    return config_folder() / "consent.json"


def answers() -> dict[str, bool]:
    """Read each recipient's answer. A file that can't be read holds no yes."""
    try:
        return parse(Answers, _file().read_bytes()).agreed
    except (OSError, GuardError):
        return {}


def record(recipient: str, *, agreed: bool) -> None:
    write_whole(_file(), Answers(agreed=answers() | {recipient: agreed}).model_dump_json(indent=1))


def key_variable(provider: str) -> str | None:
    """Name the provider's own variable that holds a key here, if one does."""
    return next((name for name in providers.named(provider).variables if os.environ.get(name)), None)


def with_found_key(settings: Settings, provider: str) -> Settings:
    """Give the settings with the key from the provider's own variable, unless they have one."""
    option = providers.named(provider).needs
    variable = key_variable(provider)
    if getattr(settings, option) or not variable:
        return settings
    return settings.model_copy(update={option: SecretStr(os.environ[variable])})


def _names_provider(settings: Settings, provider: str) -> bool:
    return settings.judge == provider or bool(getattr(settings, providers.named(provider).needs))


def may_use_provider(settings: Settings, provider: str) -> bool:
    return _names_provider(settings, provider) or answers().get(provider, False)


def _names_agent(settings: Settings) -> bool:
    return settings.builder == "agent" or "agent_command" in settings.model_fields_set


def _agent_is_installed(settings: Settings) -> bool:
    return shutil.which(shlex.split(settings.agent_command)[0]) is not None


def may_use_agent(settings: Settings) -> bool:
    """Tell whether the agent builds gates. One that is named and absent counts, so that its absence is reported."""
    if settings.builder not in ("auto", "agent"):
        return False
    return _names_agent(settings) or (answers().get(AGENT, False) and _agent_is_installed(settings))


def recipients(settings: Settings) -> list[Recipient]:
    """List those that need the owner's answer, whether or not it has been given."""
    found = []
    for name in providers.NAMES:
        variable = key_variable(name)
        if variable and settings.judge == "auto" and not _names_provider(settings, name):
            terms = f"It is for {providers.named(name).terms(settings)}"
            found.append(Recipient(name, f"A key is set in {variable}", terms, f'judge = "{name}"'))
    if settings.builder == "auto" and not _names_agent(settings) and _agent_is_installed(settings):
        installed = f"The coding agent {settings.agent_command} is installed"
        found.append(Recipient(AGENT, installed, AGENT_TERMS, 'builder = "agent"'))
    return found


def unanswered(settings: Settings) -> list[Recipient]:
    return [recipient for recipient in recipients(settings) if recipient.name not in answers()]


def notices(store: Store, settings: Settings) -> list[str]:
    """Tell an owner who relied on a recipient before it needed their yes how to go on."""
    return [recipient.how_to_agree for recipient in unanswered(settings) if _was_used(store, recipient.name)]


def _was_used(store: Store, recipient: str) -> bool:
    if recipient == AGENT:
        return any(proposal.builder.startswith("the agent") for proposal in store.proposals.where(state="built"))
    return bool(store.usage.latest(1, provider=recipient))
