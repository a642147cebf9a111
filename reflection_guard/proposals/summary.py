"""A proposal and its examples are put into plain text here, and examples are read back from it."""

import json
import re

from reflection_guard.errors import GuardError
from reflection_guard.gates.examples import describe
from reflection_guard.records import Case, Example, Proposal, Replay, load_json, parse
from reflection_guard.text.clean import counted, one_line
from reflection_guard.text.redact import redact


def summary(proposal: Proposal) -> str:
    lines = [
        f"{proposal.id} ({proposal.state}): {proposal.lesson}",
        proposal.plan,
        f"Scope: {proposal.project or 'everywhere'}",
    ]
    verb = "remind:" if proposal.action == "remind" else "stop: "
    lines += [f"  {verb} {describe(example)}" for example in proposal.stop]
    lines += [f"  allow: {describe(example)}" for example in proposal.allow]
    foreseen = consequences(proposal) if proposal.state != "built" else ""  # once built, its result says that
    return "\n".join(filter(None, [*lines, foreseen, proposal.result]))


def consequences(proposal: Proposal) -> str:
    """Say what the gate would have done to real calls, and what asking the critic costs. Every front end shows this."""
    if proposal.kind in ("retire", "exempt"):
        return ""
    lines = [who_is_sent_what(proposal.sends_to)] if proposal.critic or proposal.sends_to else []
    if proposal.replay:
        lines += of_a_replay(proposal.replay, is_a_change=bool(proposal.previous), asks=bool(proposal.critic))
    else:
        lines.append("It was not tried on recent calls, as no gate that passes its examples is written yet.")
    if proposal.critic:
        lines.append(f"The critic judges this statement: {proposal.critic}")
    return "\n".join(lines)


def who_is_sent_what(recipients: str) -> str:
    if not recipients:
        return "No model is set up, so you will be asked about each call that reaches the critic."
    return (
        f"Each call that reaches the critic is sent to {recipients}, with your recent messages and what recent tools "
        "returned, secrets redacted."
    )


def of_a_replay(replay: Replay, *, is_a_change: bool, asks: bool = False) -> list[str]:
    """Put it into lines. `asks` is for a gate that asks the critic."""
    if not replay.total:
        return ["There is no recent work to try it on."]
    replies = f"{replay.total:,} {'reply' if replay.total == 1 else 'replies'}"
    total = replies if replay.of_replies else counted(replay.total, "call")
    most = "at most " if replay.unknown and replay.stopped else ""
    lines = []
    if replay.stopped or not (is_a_change or asks):
        also = "also " if is_a_change else ""
        lines += _listed(f"It would {also}have stopped {most}{replay.stopped:,} of {total}", replay.stops)
    if replay.allowed:
        lines += _listed(f"It would now have allowed {replay.allowed:,} of {total}", replay.allows)
    if is_a_change and not (lines or replay.to_the_critic):
        lines.append(f"Tried on {total}, it would have changed no verdict.")
    if asks or replay.critic_calls_per_day:
        daily = replay.critic_calls_per_day
        waits = f"About {daily:g} {'call' if daily == 1 else 'calls'} a day would have waited for a model"
        lines += _listed(waits, replay.to_the_critic)
    if replay.unknown:
        lines.append(f"It turns on {' and '.join(replay.unknown)}, which aren't stored with past calls.")
    return lines


def _listed(heading: str, calls: list[Example]) -> list[str]:
    return [f"{heading}{':' if calls else '.'}", *(f"  {one_line(describe(call), 100)}" for call in calls)]


def as_lines(examples: list[Example]) -> str:
    """Write one example to a line. Whatever a line can't hold as it is goes as JSON."""

    def line(example: Example) -> str:
        if isinstance(example, Case):
            return json.dumps(example.plain(), ensure_ascii=False)
        fits = example == example.strip() and "\n" not in example and not example.startswith(('"', '{"'))
        return example if fits else json.dumps(example, ensure_ascii=False)

    return "\n".join(map(line, examples))


def from_lines(text: str) -> list[Example]:
    examples: list[Example] = []
    for line in filter(None, map(str.strip, redact(text).split("\n"))):
        try:
            if line.startswith('{"'):
                examples.append(parse(Case, line.encode()))
            else:
                examples.append(load_json(line) if re.fullmatch(r'"(?:[^"\\]|\\.)*"', line) else line)
        except GuardError as error:
            raise GuardError(f"Can't read the example {line[:60]}: {error}") from error
    return examples
