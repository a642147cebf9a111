"""The critic's ruling on a call that has met the other keys of a gate with `critic`."""

import os
import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel

from reflection_guard import projects
from reflection_guard.critic import private
from reflection_guard.gates.acts import strings
from reflection_guard.gates.asking import is_a_yes
from reflection_guard.gates.engine import Question, Ruling
from reflection_guard.gates.examples import describe_call
from reflection_guard.gates.places import folder_of
from reflection_guard.gates.session import Output, Remark, Session
from reflection_guard.llm.model import Model, Request, fenced
from reflection_guard.reasoning.structured import OnStep, ask_for
from reflection_guard.records import ToolRequest
from reflection_guard.shipped_files import prompt
from reflection_guard.text.clean import one_line
from reflection_guard.text.own_words import is_quoted, own_words
from reflection_guard.text.redact import redact, redact_args, redact_ends

PURPOSE = "gate"
_LONGEST_ARGUMENT = 6000
_LEFT_OUT = "{what} is not shown. If it could decide a question, answer `unknown`."
_SPEAKERS = {"owner": "the owner", "agent": "a timer or an agent", "stranger": "someone else", "assistant": "assistant"}


class CallFacts(NamedTuple):
    """All that the critic may need of a call. It is a copy, which no other thread changes."""

    request: ToolRequest
    remarks: Sequence[Remark]
    outputs: Sequence[Output]
    now: float | str  # an example may give it in words
    place: dict[str, str | None] | None = None  # of an example, which happens in no real checkout

    @classmethod
    def of(cls, request: ToolRequest, session: Session, now: float | str) -> Self:
        remarks = list(session.remarks)
        heard = [remark.text[:100] for remark in remarks if remark.speaker == "owner"][-1:]
        if session.asked and heard != [session.asked[:100]]:  # the gate is new, or the checker took the turn
            remarks += [Remark("assistant", session.question), Remark("owner", session.asked)]
        remarks.append(Remark("assistant", request.said or session.said))
        return cls(request, [remark for remark in remarks if remark.text], tuple(session.outputs), now)


class Answer(BaseModel):
    number: int
    fact: str
    leave: str
    statement_is: Literal["true", "false", "unknown"]


class Answers(BaseModel):
    answers: list[Answer]


async def rulings(
    model: Model, facts: CallFacts, questions: Sequence[Question], on_step: OnStep = lambda step: None
) -> dict[Question, Ruling]:
    """Put all the questions in one request. One that gets no ruling is left to the owner."""
    numbered = dict(enumerate(questions, 1))
    remarks = [
        Remark(who, redact_ends(own_words(text) if who == "owner" else text, 3000)) for who, text in facts.remarks
    ]
    data = fenced(
        questions=[{"number": n, "rule": one.rule, "statement": one.sentence} for n, one in numbered.items()],
        now=facts.now if isinstance(facts.now, str) else _local_time(facts.now),
        conversation=[{"from": _SPEAKERS[who], "text": text} for who, text in remarks],
        tool_results=_results(facts.outputs),
        **_the_call(facts),
    )
    given = await ask_for(Answers, model, Request(prompt("gate-critic"), data, PURPOSE), on_step, attempts=1)
    owners_words = [text for who, text in remarks if who == "owner"]
    found = {}
    for answer in given.answers:
        leave_is_real = not answer.leave.strip() or any(_gives(answer.leave, text) for text in owners_words)
        if answer.number in numbered and answer.statement_is != "unknown" and leave_is_real:
            found[numbered[answer.number]] = Ruling(answer.statement_is == "true", one_line(redact(answer.fact), 300))
    return found


def _local_time(now: float) -> str:
    return datetime.fromtimestamp(now).astimezone().strftime("%A %Y-%m-%d %H:%M %Z (UTC%z)")


def _gives(leave: str, message: str) -> bool:
    """A yes is too short to count as a quote, unless the message begins with it."""
    return is_quoted(leave, message) or (is_a_yes(leave) and is_quoted(leave, re.split(r"[,.!]", message)[0]))


def _the_call(facts: CallFacts) -> dict[str, Any]:
    request = facts.request
    acts = private.acts_or_none(request.tool, request.args, request.project) or []
    call = {"tool": request.tool, "args": redact_args(request.args, _LONGEST_ARGUMENT)}
    named = private.named_in(private.text_of(request.tool, request.args), acts)
    if named:
        call["args"] = {"command": private.outline(acts), "files": sorted(named)}
        call["left_out"] = _LEFT_OUT.format(what="What concerns these private files")
    elif any(len(text) > _LONGEST_ARGUMENT for text in strings(request.args)):
        call["left_out"] = _LEFT_OUT.format(what="The end of a long argument")
    folders = dict.fromkeys(filter(None, [*map(folder_of, acts), request.project]))
    places = [_place(folder) for folder in list(folders)[:5]]
    return {"call": call, "acts_in": [facts.place] if facts.place else places}


def _place(folder: str) -> dict[str, str | None]:
    checkout = projects.checkout_of(os.path.realpath(folder)) if folder.startswith("/") else None
    if not checkout:
        return {"folder": folder}
    head = projects.read_or_empty(checkout.git, "HEAD")
    return {
        "folder": folder,
        "checkout": "the main checkout" if checkout.git == checkout.common else "a linked worktree",
        "branch": head.removeprefix("ref: refs/heads/") if head.startswith("ref: ") else None,
    }


def _results(outputs: Sequence[Output]) -> list[dict[str, str]]:
    results = []
    for output in outputs:
        acts = private.acts_or_none(output.tool, output.args, output.project)
        if acts is None or private.named_in(private.text_of(output.tool, output.args), acts):
            results.append({"call": output.tool, "returned": "(left out: a private file)"})
        else:
            call = describe_call(output.tool, redact_args(output.args, 300), 300)
            results.append({"call": call, "returned": _without_private_lines(output)})
    return results


def _without_private_lines(output: Output) -> str:
    """A search prints lines of many files: each after its file's name, or numbered under it."""
    lines = output.text.splitlines()
    files = {line: _file_at_the_start(line, output.project or "") for line in lines}
    hidden = private.private_among(filter(None, files.values()))
    kept = []
    under_a_private_name = False
    for line in lines:
        is_private = files[line] in hidden
        under_a_private_name = is_private or (under_a_private_name and bool(re.match(r"\d+[:-]", line)))
        if not under_a_private_name:
            kept.append(line)
    return "\n".join(kept)


def _file_at_the_start(line: str, folder: str) -> str:
    for end in re.finditer(r"[:-]|$", line[:200].partition(" ")[0]):
        path = os.path.join(folder, line[: end.start()])
        if private.is_a_secret_file(path) or os.path.isfile(path):
            return path
    return ""
