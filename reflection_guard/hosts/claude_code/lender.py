"""Claude Code's own model, on the owner's login."""

from typing import TYPE_CHECKING, cast

from pydantic import Field

from reflection_guard.errors import GuardError
from reflection_guard.hosts.one_shot import Consent, HostProgram, OneShotLending
from reflection_guard.records import Record

if TYPE_CHECKING:
    from reflection_guard.llm.model import Lender
    from reflection_guard.settings import Settings

# Not --bare, which never reads the login.
CONFINED = (
    *("--print", "--safe-mode", "--tools", "", "--strict-mcp-config", "--disable-slash-commands"),
    *("--no-session-persistence", "--output-format", "json"),
)
LOG_IN = "Claude Code is not logged in, so its model can't judge. Run `claude auth login`."


class ClaudeCodeOptions(Record):
    claude_model: str = Field("haiku", min_length=1, description="The model that Claude Code lends")


def model_name(settings: "Settings") -> str:
    return cast(ClaudeCodeOptions, settings).claude_model


class ClaudeCodeLending(OneShotLending):
    program = HostProgram(
        host="claude-code",
        title="Claude Code",
        command="claude",
        config_variable="CLAUDE_CONFIG_DIR",
        of_a_session=(
            r"CLAUDECODE|CLAUDE_(?:PROJECT_DIR|ENV_FILE|PID|PLUGIN_\w+"
            r"|CODE_(?:ENTRYPOINT|SSE_PORT|SESSION_\w+|CHILD_SESSION))"
        ),
        variables={"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1"},
        login_status=("auth", "status"),
        log_in=LOG_IN,
    )

    def terms(self, settings: "Settings") -> str:
        return (
            f"Claude Code can lend its model ({model_name(settings)}), which finds far more lessons than the local "
            "judge. Your turns then go to it once more, in batches, with no tools. That spends the tokens of your own "
            f"Claude plan or API key, in at most {settings.host_calls_per_day} calls a day."
        )

    def model(self, settings: "Settings") -> "Lender":
        from reflection_guard.hosts.claude_code.model import ClaudeCodeModel

        return ClaudeCodeModel(self, settings)

    def vet(self, given: Consent) -> None:
        offered = self.run(given, "--help").stdout
        if lacking := [flag for flag in CONFINED if flag.startswith("--") and flag not in offered]:
            raise GuardError(f"this Claude Code has no {', '.join(lacking)}. Run `claude update`, and install again.")
