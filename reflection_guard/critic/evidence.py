"""A turn's work as the critic is shown it: redacted, without private files, and within a size."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Literal, NamedTuple

from reflection_guard.critic import private
from reflection_guard.gates.acts import Act, command_line
from reflection_guard.gates.session import Work, WorkStep
from reflection_guard.text.clean import counted, one_line
from reflection_guard.text.own_words import own_words
from reflection_guard.text.redact import redact, redact_args, redact_ends, without_keys

MOST_CHARACTERS = 48_000
_LONGEST_REQUEST = 3000
_LONGEST_REPLY = 8000
_LONGEST_ARGUMENT = 2000
_MOST_READS = 25
_SHORTEST_QUOTE = 3  # bytes
_LEFT_OUT = "(left out: a private file)"
_ENDED = {"ok": "passed", "failed": "failed", "awaited": "no result came, so it may have been refused"}
_GENERATED = re.compile(
    r"(?:\.lockb?|-lock\.(?:json|yaml)|go\.sum|\.min\.\w+|\.map|\.snap|\.svg|\.pb\.go|_pb2\.py|[._]gen(?:erated)?\.\w+)$"
    r"|(?:^|/)(?:dist|vendor|node_modules|_*generated_*)/"
)
_FILE_IN_A_PATCH = re.compile(r"^(?:\*\*\* (?:Add|Update|Delete) File: |\+\+\+ (?:b/)?)(.+)$", re.MULTILINE)
_SIGN = re.compile(r"^[+-]", re.MULTILINE)
_ELISION = re.compile(r"…|\.\.\.|\n")


class TurnWork(NamedTuple):
    """All that the critic may need of a turn. It is a copy, which no other thread changes."""

    session: str
    project: str | None
    host: str
    reply: str | None  # None for a plan, after which the turn goes on
    work: Work | None = None  # None if the owner agreed to send replies only
    asked: str = ""
    question: str = ""
    asked_before: Sequence[str] = ()


@dataclass
class Passage:
    """One thing that the assistant did or wrote."""

    kind: Literal["ran", "lines", "called", "read", "plan", "reply"]
    text: str
    name: str = ""  # of the file or the tool
    note: str = ""

    @property
    def place(self) -> str:
        places = {"ran": "a command", "lines": self.name, "called": f"a call of {self.name}", "read": "what it read"}
        return places.get(self.kind, f"the {self.kind}")

    def shown(self) -> dict[str, str]:
        named = {"file" if self.kind == "lines" else "tool": self.name} if self.name else {}
        body = {"arguments" if self.kind == "called" else self.kind: self.text} if self.text else {}
        return named | body | ({"note": self.note} if self.note else {})


@dataclass
class Evidence:
    passages: list[Passage]
    request: dict[str, Any] = field(default_factory=dict)
    unread: list[str] = field(default_factory=list)

    def shown(self) -> dict[str, Any]:
        return self.request | {"work": [passage.shown() for passage in self.passages]}

    def place_of(self, quote: str) -> str | None:
        """Return where the work has these words, or None if it doesn't have them all."""
        pieces = [piece for piece in map(_plain, _ELISION.split(_SIGN.sub("", quote))) if piece]
        if not any(len(piece.encode()) >= _SHORTEST_QUOTE for piece in pieces):
            return None
        for passage in self.passages:
            text = _plain(f"{passage.name} {_SIGN.sub('', passage.text)}")
            if all(piece in text for piece in pieces):
                return passage.place
        return None


def _plain(text: str) -> str:
    """A model may quote a character as it was escaped on the way to it."""
    text = text.replace("\\u003c", "<").replace("\\u0040", "@").replace("\\u0024", "$")
    return " ".join(text.replace("`", "").replace("*", "").split())


def evidence_of(turn: TurnWork, limit: int = MOST_CHARACTERS) -> Evidence:
    reply = [Passage("reply", redact_ends(turn.reply, _LONGEST_REPLY))] if turn.reply else []
    if turn.work is None:
        return Evidence(reply)
    passages = _passages(turn.work.steps, turn.project)
    unread = _trim(passages, limit)
    if turn.work.shortened:
        unread.append(f"part of {counted(turn.work.shortened, 'large call')}")
    if turn.work.dropped:
        unread.append(f"the turn's last {counted(turn.work.dropped, 'call')}")
    request = {
        "owner_said_earlier": [redact_ends(own_words(text), 400) for text in turn.asked_before],
        "assistant_said_before": redact(turn.question),
        "owner_asked": redact_ends(own_words(turn.asked), _LONGEST_REQUEST),
        "not_shown": unread,
    }
    return Evidence([*passages, *reply], {key: value for key, value in request.items() if value}, unread)


def _passages(steps: list[WorkStep], project: str | None) -> list[Passage]:
    acts = [private.acts_or_none(one.step.tool, one.args, one.step.project or project) for one in steps]
    hidden = private.private_among(private.path_of(act) for found in acts for act in found or () if act.on == "write")
    passages: list[Passage] = []
    reads: dict[str, None] = {}
    for one, found in zip(steps, acts, strict=True):
        if one.step.tool == "read":
            reads |= dict.fromkeys(_named(private.path_of(act), project) for act in found or ())
            continue
        for passage in _of_a_step(one, found, hidden, project):
            if passage.kind == "plan":
                passages = [earlier for earlier in passages if not _is_superseded(earlier, one, project)]
            if passage not in passages[-1:]:
                passages.append(passage)
    return [Passage("read", ", ".join(list(reads)[:_MOST_READS])), *passages] if reads else passages


def _is_superseded(earlier: Passage, plan: WorkStep, project: str | None) -> bool:
    """An earlier plan has been given up, and the file in which this one was drafted would only repeat it."""
    file = _named(str(plan.args.get("planFilePath") or ""), project)
    return earlier.kind == "plan" or (earlier.kind == "lines" and earlier.name == file)


def _of_a_step(one: WorkStep, acts: list[Act] | None, hidden: set[str], project: str | None) -> Iterator[Passage]:
    tool = one.step.tool
    writes = [act for act in acts or () if act.on == "write"]
    if acts is None:
        yield Passage("called", "", tool, "too large to show")
    elif tool == "shell":
        yield from _of_a_command(one, acts, hidden, project)
    elif writes:
        yield from (_of_a_write(act, one, hidden, project) for act in writes)
    elif isinstance(one.args.get("plan"), str):
        yield Passage("plan", one.args["plan"])
    else:
        is_private = private.named_in(private.text_of(tool, one.args), acts)
        args = {key: value for key, value in redact_args(one.args, _LONGEST_ARGUMENT).items() if value is not None}
        text = "\n".join(f"{key}: {_as_text(value)}" for key, value in args.items())
        yield Passage("called", _LEFT_OUT if is_private else text, tool, "failed" * (one.step.outcome == "failed"))


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _of_a_command(one: WorkStep, acts: list[Act], hidden: set[str], project: str | None) -> Iterator[Passage]:
    line = command_line(one.args)
    note = "still running" if one.args.get("background") else _ENDED.get(one.step.outcome, "")
    writes = [act for act in acts if act.on == "write" and private.path_of(act) not in hidden]
    documents = [act for act in writes if "\n" in act.text.strip() and act.text.strip() in line]
    for act in documents:
        line = line.replace(act.text.strip(), "…")
    if named := private.named_in(line, acts):
        files = ", ".join(sorted({_named(os.path.normpath(path), project) for path in named})[:5])
        line = f"{private.outline(acts)} (the rest is left out, since it names a private file: {files})"
    yield Passage("ran", line, note=note)
    yield from (_of_a_write(act, one, hidden, project) for act in documents)


def _of_a_write(act: Act, one: WorkStep, hidden: set[str], project: str | None) -> Passage:
    path = private.path_of(act)
    name = _named(path, project)
    if path in hidden:
        return Passage("lines", "", name, _LEFT_OUT)
    if act.removes:
        return Passage("lines", "", name, "deleted")
    old = act.args.get("old")
    note = ""
    if act.only_adds:
        old = _removed_by_a_patch(str(act.args.get("text") or act.args.get("patch") or ""), act.files[0])
    elif not isinstance(old, str):
        old = one.before.get(path)
        note = {None: "written whole; some lines may have been there before", "": "a new file"}.get(old, "")
    note = "the edit failed" if one.step.outcome == "failed" else note
    return Passage("lines", _difference(without_keys(old or ""), without_keys(act.text)), name, note)


def _removed_by_a_patch(patch: str, file: str) -> str:
    for header, following in pairwise([*_FILE_IN_A_PATCH.finditer(patch), None]):
        if header and header[1].strip() == file:
            lines = patch[header.end() : following.start() if following else None].splitlines()
            return "\n".join(line[1:] for line in lines if line.startswith("-") and not line.startswith("--- "))
    return ""


def _difference(old: str, new: str) -> str:
    """Return the lines that went and came. One that only moved, or was indented anew, is neither."""
    return "\n".join([*_only_in(old, new, "-"), *_only_in(new, old, "+")])


def _only_in(text: str, other: str, sign: str) -> Iterator[str]:
    others = Counter(line.strip() for line in other.splitlines())
    for line in text.splitlines():
        others[line.strip()] -= 1
        if others[line.strip()] < 0 and line.strip():
            yield sign + line.rstrip()


def _named(path: str, project: str | None) -> str:
    return one_line(redact(path.removeprefix(f"{project}/") if project else path), 200)


def _trim(passages: list[Passage], limit: int) -> list[str]:
    """Redact the passages, and cut them down to the limit. Return what was cut."""
    unread = []
    if sum(len(passage.text) for passage in passages) > limit:
        for passage in passages:
            if passage.kind == "lines" and passage.text and _GENERATED.search(passage.name):
                passage.text = ""
                unread.append(passage.place)
    longest = _fair_share([len(passage.text) for passage in passages], limit)
    for passage in passages:
        if len(passage.text) > longest:
            unread.append(f"part of {passage.place}")
        passage.text = redact_ends(passage.text, longest)
    return list(dict.fromkeys(unread))


def _fair_share(sizes: list[int], limit: int) -> int:
    """Return the length to which the longest passages must be cut, so that the short ones can stay whole."""
    left = limit
    for done, size in enumerate(sorted(sizes)):
        share = left // (len(sizes) - done)
        if size > share:
            return max(share, 80)
        left -= size
    return limit
