"""One thing of each kind that can wait for the owner."""

from reflection_guard.learning.lessons import editing
from reflection_guard.proposals.decisions import add_gate
from reflection_guard.records import Breach, Category, Firing, Proposal
from reflection_guard.review import runs
from reflection_guard.review.inbox import question_id

PAYING = 'message = "Ask first."\naction = "ask"\n[[when]]\nprogram = "pay"\n'


def lesson(store, text, **fields):
    added = editing.add(store, text, Category.STYLE_VIOLATION, "me")
    return store.save(added.but(triaged_at_count=9, **fields), "set", "me")


def proposal(store, program, **fields):
    draft = f'message = "No."\n[[when]]\nprogram = "{program}"\n'
    fields |= {"lesson": f"Never use {program}", "plan": "Block it.", "stop": [f"{program} x"], "allow": ["ls"]}
    store.save(Proposal(id=store.proposals.next_id(), time=store.now(), draft=draft, **fields), "raised", "me")


def one_of_each(store):
    """Return their ids by kind."""
    now = store.now()
    for _ in range(2):
        kind = lesson(store, "Be kind to the reader")
    runs.start(store, "me")
    proposal(store, "sudo")
    proposal(store, "yarn", state="failed")
    said = {"lesson_id": kind.id, "lesson": kind.text, "place": "the reply", "quote": "obviously"}
    store.breaches.add([Breach(id=store.breaches.next_id(), time=now, outcome="doubtful", **said)])
    add_gate(store, "paying", PAYING, "me")
    asked = {"subject": "pay --to kim@example.com", "call": "c", "speaker": "agent", "unasked": True}
    store.firings.add([Firing(id="job", time=now, gate="paying", session="cron", action="block", **asked)])
    return {
        "question": question_id(store.firings.need("job")),
        "failed build": "P2",
        "proposal": "P1",
        "withdrawal": lesson(store, "Sign with my initials", challenged="initials are silly").id,
        "breach": "B1",
        "finding": "R1.1",
        "candidate": lesson(store, "Mention the weather", state="candidate", vouched_by="local").id,
    }
