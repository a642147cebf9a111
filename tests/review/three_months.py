"""A generated history of three months, with planted faults."""

import random

from reflection_guard.learning.lessons import editing
from reflection_guard.proposals import builds, decisions
from reflection_guard.records import Breach, Category, Exchange, Firing, Usage
from reflection_guard.review import deciding
from tests.support import DASHES, NPM, teach


def did(command, user):
    return {"assistant": "Done.", "user": user, "tools": [{"tool": "shell", "args": {"command": command}}]}


SOURCES = {"assistant": "Sales doubled.", "user": "I told you, always cite your sources."}
DRAFTS = {"assistant": "I sent it.", "user": "Always show me drafts before sending them."}
PLOT = {
    0: [NPM, SOURCES, did("sudo ls", "Never use sudo.")],
    2: [NPM, DASHES, did("git push -f", "Never force push.")],
    5: [NPM, DASHES, did("git stash", "Never use git stash.")],
    20: [SOURCES],
    40: [did("npx create-app", NPM["user"])],  # the gate on npm leaks
    70: [DRAFTS], 75: [DRAFTS], 80: [DRAFTS, SOURCES], 86: [DRAFTS],
}  # fmt: skip
STOPPED = {
    "npm": "npm install zod",
    "em-dashes": "It works — mostly.",
    "force": "git push -f fork",
    "stash": "git stash",
}
FIRINGS = {"npm": 0.5, "em-dashes": 0.8, "force": 0.1, "stash": 0.1}  # and the gate on sudo goes stale


async def generate(learner, clock):
    store, chance = learner.store, random.Random(0)
    clock.days(-90)
    for day in range(90):
        with store.transaction():
            for turn in range(chance.randint(12, 18)):
                store.inbox.settle(Exchange(id=f"{day}-{turn}", time=store.now(), user=""), "local")
        one_offs = [{"assistant": f"It is {day}.", "user": "That's wrong."}] * (chance.random() < 1 - day / 110)
        await teach(learner, *PLOT.get(day, []), *one_offs)
        for proposal in store.proposals.where(state="pending") if day == 6 else ():
            decisions.approve(store, proposal.id, "owner", shadow="stash" in proposal.lesson)
            await builds.carry_out(store, learner.models, proposal.id)
        for widening in store.proposals.where(kind="widen", state="pending"):  # so that the review finds the leak
            store.remove(widening, "dropped", "owner")
        for gate in store.gates.all():
            if chance.random() < next((rate for word, rate in FIRINGS.items() if word in gate.id), 0):
                marks = {
                    "shadow": gate.mode == "shadow",
                    "overridden": "force" in gate.id,
                    "subject": next(call for word, call in STOPPED.items() if word in gate.id),
                }
                store.firings.add(
                    [
                        Firing(
                            id=f"{gate.id}{day}", time=store.now(), gate=gate.id, action="block", tool="shell", **marks
                        )
                    ]
                )
        store.usage.add(
            [
                Usage(
                    time=store.now(), provider="gemini", model="a-model", purpose="classify", tokens_in=900, cost=0.0004
                )
            ]
        )
        planted = {
            78: "Keep answers short",
            79: "Use tabs, not spaces",
            84: "Don't be so verbose",
            85: "Use spaces, not tabs",
            87: "No tables",
            88: "No tables in emails",
        }
        if day in planted:
            editing.add(store, planted[day], Category.STYLE_VIOLATION, "owner")
        clock.days(1)


def with_a_wrong_stop_and_a_mended_breach(store, clock):
    """Its first week becomes history that was read from files."""
    installed = clock() - 82.5 * 86_400
    store.db.run("UPDATE inbox SET id = 'file:' || id WHERE time < ?", installed)
    store.remember("installed", installed)
    lesson = editing.add(store, "Add no backwards compatibility", Category.SCOPE_DRIFT, "owner")
    said = {"lesson_id": lesson.id, "lesson": lesson.text, "place": "api/client.py"}
    quote = "fetch_user = get_user  # the old name keeps working"
    store.breaches.add([Breach(id=store.breaches.next_id(), time=clock() - 60, quote=quote, outcome="mended", **said)])
    gate = store.gates.need("npm").id
    store.firings.add([Firing(id="link", time=clock(), gate=gate, action="block", subject="npm link ../shared")])
    deciding.wrong(store, None, "owner", "")
