"""The compiler's score on wordings.jsonl. It may decline a wording, but never make a wrong gate of one.

Each row holds `wordings` of one rule, and the calls to `stop` and to `allow`. A row with no `stop` must be declined.
"""

from pathlib import Path

from reflection_guard.english.compiler import Draft, Evidence, compile_lesson
from reflection_guard.gates.examples import misses
from reflection_guard.records import Case, Example, Record, ToolCall

LEAST_SHARE = 0.85


class Row(Record):
    wordings: list[str]
    stop: list[Example] = []
    allow: list[Example] = []
    ran: str = ""  # what the assistant had just run


def wrote(path, text="x", **more):
    return Case(tool="write", args={"path": path, "text": text} | more)


def run(command, **around):
    return Case(command=command, **around)


EDIT = wrote("src/a.py")
MAIL = ["gog gmail send --to a@b.c", "himalaya template send", Case(tool="mcp__gmail__send_email")]
NOT_MAIL = ["gog gmail drafts create --subject 'send it'", Case(tool="message", args={"channel": "telegram"})]


def test_most_wordings_get_their_gate_and_none_gets_a_wrong_one():
    rows = [
        Row.model_validate_json(line)
        for line in Path(__file__).with_name("wordings.jsonl").read_text("utf-8").splitlines()
    ]
    wrong = []
    declined = []
    for row in rows:
        calls = [ToolCall(tool="shell", args={"command": row.ran})] if row.ran else []
        for wording in row.wordings:
            draft = compile_lesson(wording, Evidence("Done." if calls else "", calls))
            if not isinstance(draft, Draft):
                declined += [wording] if row.stop else []
            elif not row.stop or misses(draft.gate, row.stop, row.allow, "shell"):
                wrong.append(wording)
    total = sum(len(row.wordings) for row in rows if row.stop)
    print(f"{total - len(declined)} of {total}. Declined:", *declined, sep="\n")
    assert wrong == []
    assert 1 - len(declined) / total >= LEAST_SHARE
