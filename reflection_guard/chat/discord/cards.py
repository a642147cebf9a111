"""A card shows an item of the inbox as an embed, within Discord's limits and with users' text shown as text."""

import re
from itertools import groupby
from typing import NamedTuple

import discord

from reflection_guard.gates.examples import describe
from reflection_guard.proposals.summary import consequences
from reflection_guard.records import Example, Proposal
from reflection_guard.review.inbox import Item
from reflection_guard.store.store import Store
from reflection_guard.text.clean import CODE_SPAN, printable, without_pings
from reflection_guard.text.redact import redact

# A proposal's parts are together under the 6,000 characters that a whole embed may have.
_TITLE = 200
_PLAN = 900
_FIELD = 800
_FORESEEN = 1000
_DETAILS = 3500
_WAITS = 0xE8A33D
_DONE = 0x80848E
_COLOURS = {"pending": _WAITS, "approved": 0x5865F2, "building": 0x5865F2, "built": 0x3BA55C, "failed": 0xED4245}
_STATES = {"pending": "Waits for your decision", "approved": "Approved; building…", "building": "Approved; building…"}
_LABELS = {
    "approve": "Approve",
    "watch": "Watch first",
    "edit": "Edit examples",
    "change": "Change",
    "reject": "Reject",
    "undo": "Undo",
    "wrong": "Last stop was wrong",
}
_OWN_LABELS = {
    ("digest", "approve"): "Approve all",
    ("digest", "reject"): "Reject all",
    ("finding", "change"): "Answer",
}
_MARKUP = re.compile(r"[\\*_~`|<>\[\]]|^[#-]", re.MULTILINE)
_CODE_OR_MARKUP = re.compile(f"({CODE_SPAN})|({_MARKUP.pattern})", re.MULTILINE)


class Card(NamedTuple):
    embed: discord.Embed
    buttons: dict[str, str]  # each verb's label


def _size(text: str) -> int:
    """Discord counts UTF-16 units."""
    return len(text.encode("utf-16-le", "replace")) // 2


def _fit(text: str, limit: int) -> str:
    if _size(text) <= limit:
        return text
    return text.encode("utf-16-le", "replace")[: 2 * limit - 2].decode("utf-16-le", "ignore").rstrip("\\") + "…"


def _clean(text: str, limit: int) -> str:
    return without_pings(printable(redact(text[: limit * 2 + 500]))).strip()


def plain(text: str, limit: int) -> str:
    """Escape all markup but code spans, in which a backslash would show."""
    text = _clean(text, limit)
    escaped = _CODE_OR_MARKUP.sub(lambda found: found[1] or f"\\{found[2]}", text)
    if _size(escaped) > limit:  # the cut could open a code span
        escaped = _MARKUP.sub(r"\\\g<0>", text)
    return _fit(escaped, limit) or "(empty)"


def lines(text: list[str], limit: int) -> str:
    """Show whole lines while they fit, with the indented ones in code blocks."""
    shown = ""
    for count in range(1, len(text) + 1):
        parts = []
        for is_code, group in groupby(text[:count], lambda line: line.startswith("  ")):
            if is_code:
                code = (re.sub("`(?=`)", "`\u200b", _fit(_clean(line, 300), min(300, limit // 4))) for line in group)
                parts += ["```", *code, "```"]
            else:
                parts += [plain(line, limit // 2) for line in group if line]
        if _size("\n".join(parts)) > limit - 30:
            return f"{shown}\n… and {len(text) - count + 1} more"
        shown = "\n".join(parts)
    return shown or "(empty)"


def _listing(examples: list[Example]) -> str:
    return lines([f"  {describe(example)}" for example in examples], _FIELD)


def card(store: Store, item: Item) -> Card:
    buttons: dict[str, str] = {verb: _OWN_LABELS.get((item.kind, verb), _LABELS[verb]) for verb in item.verbs}
    proposal = store.proposals.get(item.id)
    if proposal:
        buttons |= {"edit": _LABELS["edit"]} if "watch" in buttons else {}
        return Card(_of_a_proposal(proposal), {verb: buttons[verb] for verb in _LABELS if verb in buttons})
    kind = "" if item.kind == "digest" or not item.waits else f"{item.kind.capitalize()}: "
    embed = discord.Embed(title=plain(kind + item.title, _TITLE), colour=_WAITS if item.waits else _DONE)
    whole_title = [item.title] if len(item.title) > _TITLE // 2 else []
    if whole_title or item.details:
        embed.description = lines([*whole_title, *item.details], _DETAILS)
    if item.project:
        embed.add_field(name="Scope", value=plain(item.project, 200), inline=False)
    offers = [f"{buttons[verb]} {does}." for verb, does in item.verbs.items()]
    embed.add_field(name="State", value=plain(item.outcome or " ".join(offers), _FIELD), inline=False)
    return Card(embed, buttons)


def _of_a_proposal(proposal: Proposal) -> discord.Embed:
    kind = "" if proposal.kind == "create" else f"{proposal.kind.capitalize()}: "
    embed = discord.Embed(
        title=plain(kind + proposal.lesson, _TITLE),
        description=plain(proposal.plan, _PLAN),
        colour=_COLOURS.get(proposal.state, _DONE),
    )
    if proposal.quote:
        embed.add_field(name="You said", value=plain(proposal.quote, _FIELD), inline=False)
    stops = "Reminds at" if proposal.action == "remind" else "Stops"
    for name, examples in ((stops, proposal.stop), ("Allows", proposal.allow)):
        if examples:
            embed.add_field(name=name, value=_listing(examples), inline=False)
    foreseen = consequences(proposal) if proposal.state != "built" else ""
    if foreseen:
        embed.add_field(name="What it would do", value=lines(_briefly(foreseen), _FORESEEN), inline=False)
    embed.add_field(name="Scope", value=plain(proposal.project or "everywhere", 200), inline=False)
    state = proposal.result or _STATES.get(proposal.state, proposal.state.capitalize())
    return embed.add_field(name="State", value=plain(state, _FIELD), inline=False)


def _briefly(foreseen: str) -> list[str]:
    """Leave out calls, the last first, so that every count and cost has room."""
    kept = foreseen.splitlines()
    calls = [line for line in kept if line.startswith("  ")]
    while calls and _size("\n".join(kept)) > _FORESEEN - 150:
        kept.remove(calls.pop())
    return kept


def overflow(count: int) -> Card:
    text = "Each is posted when you have decided one of its kind above. `/reflection` in the chat shows them all."
    return Card(discord.Embed(title=f"{count} more to decide", description=text, colour=_DONE), {})


def refused(key: str) -> Card:
    """It has no buttons, since nobody should approve what they have not seen."""
    text = f"Discord refused this card. `/reflection show {key}` in the chat has it."
    return Card(discord.Embed(title=key, description=text, colour=_DONE), {})
