"""A proposal as a Discord embed, within Discord's limits and with users' text shown as text."""

import re

import discord

from reflection_guard.gates.examples import describe
from reflection_guard.proposals.summary import consequences
from reflection_guard.records import Example, Proposal
from reflection_guard.text.clean import printable
from reflection_guard.text.redact import redact

# Together under the 6,000 characters that a whole embed may have.
_TITLE, _PLAN, _FIELD = 200, 1000, 950
_COLOURS = {"pending": 0xE8A33D, "approved": 0x5865F2, "building": 0x5865F2, "built": 0x3BA55C, "failed": 0xED4245}
_STATES = {"pending": "Waits for your decision", "approved": "Approved; building…", "building": "Approved; building…"}


def _fit(text: str, limit: int) -> str:
    """Discord counts UTF-16 units."""
    units = text.encode("utf-16-le", "replace")
    return text if len(units) <= 2 * limit else units[: 2 * limit - 2].decode("utf-16-le", "ignore").rstrip("\\") + "…"


def plain(text: str, limit: int) -> str:
    escaped = re.sub(r"([\\*_~`|<>\[\]#-])", r"\\\1", printable(redact(text[: limit * 2 + 500])))
    return _fit(escaped.replace("@", "@\u200b").strip(), limit) or "(empty)"


def _listing(examples: list[Example]) -> str:
    lines: list[str] = []
    for example in examples:
        line = _fit(redact(describe(example)).replace("`", "`\u200b").replace("@", "@\u200b"), 170)
        if len("\n".join([*lines, line]).encode("utf-16-le")) > 2 * (_FIELD - 80):
            lines.append(f"… {len(examples) - len(lines)} more: see `reflection-guard proposals`")
            break
        lines.append(line)
    return "```\n" + "\n".join(lines) + "\n```"


def footer(proposal: Proposal) -> str:
    return f"{proposal.id} · raised {int(proposal.time)}"


def card(proposal: Proposal) -> discord.Embed:
    kind = "" if proposal.kind == "create" else f"{proposal.kind.capitalize()}: "
    embed = discord.Embed(
        title=plain(kind + proposal.lesson, _TITLE),
        description=plain(proposal.plan, _PLAN),
        colour=_COLOURS.get(proposal.state, 0x80848E),
    )
    if proposal.quote:
        embed.add_field(name="You said", value=plain(proposal.quote, _FIELD), inline=False)
    stops = "Reminds at" if proposal.action == "remind" else "Stops"
    for name, examples in ((stops, proposal.stop), ("Allows", proposal.allow)):
        if examples:
            embed.add_field(name=name, value=_listing(examples), inline=False)
    if proposal.state != "built" and (foreseen := consequences(proposal)):
        embed.add_field(name="What it would do", value=plain(foreseen, _FIELD - 250), inline=False)
    embed.add_field(name="Scope", value=plain(proposal.project or "everywhere", 200), inline=False)
    state = proposal.result or _STATES.get(proposal.state, proposal.state.capitalize())
    embed.add_field(name="State", value=plain(state, _FIELD), inline=False)
    return embed.set_footer(text=footer(proposal))


def buttons(proposal: Proposal) -> list[str]:
    if proposal.state in ("pending", "failed"):
        builds_nothing = proposal.kind in ("retire", "exempt")
        return ["approve", "reject"] if builds_nothing else ["approve", "watch", "edit", "reject"]
    return ["undo"] if proposal.state == "built" else []
