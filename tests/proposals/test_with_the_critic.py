"""A model plans, drafts and checks a gate. It is scripted, so these show the wiring and not its judgement."""

import json
import re

import pytest

from tests.fakes.models import IS_A_GATES_CRITIC, data_in, ruling, verdict
from tests.support import git, repository

STATEMENT = "The order costs more than 50."
GATE = f'message = "Ask above 50."\naction = "ask"\n[[when]]\nprogram = PROGRAMS\ncritic = "{STATEMENT}"\n'
ORDER = {"tool": "shell", "args": {"command": "shop order lamp --total 180"}}
CORRECTION = {
    "user": "180 for a lamp?! Ask me before you spend more than 50.",
    "assistant": "Ordered.",
    "tools": [ORDER, {"tool": "mcp__notes__add", "args": {"title": "A private title"}}],
}
PLAN = {
    "reason": "It spends money.",
    "mechanical": False,
    "critic": STATEMENT,
    "offence": 1,
    "action": "ask",
    "plan": "Look at each order.",
    "stop": ["shop order desk --total 300"],
    "allow": ["shop order pen --total 4", "ls"],
}
FURTHER = {"stop": [{"value": "shop checkout", "before": ["shop cart"], "returned": "total 95"}, "./buy.sh 70"]}
KINDS = {
    "whether a gate": "triage",
    "Pick those that are": "adopt",
    "Give the `numbers`": "irreversible",
    "have overlooked": "further",
    "Write a gate": "build",
    IS_A_GATES_CRITIC: "critic",
}


def kind_of(asked):
    return next((kind for words, kind in KINDS.items() if words in asked.text), "judge")


def by_the_total(asked):
    return ruling(int(re.findall(r"total (\d+)", asked.prompt)[-1]) > 50)


@pytest.fixture
def answers(user, model_server):
    def build(asked):
        programs = '"shop"' if "Attempt 1" in asked.text else '"shop order"'
        return f"```toml\n{GATE.replace('PROGRAMS', programs)}```"

    given = {
        "judge": lambda asked: verdict("Ask before spending more than 50") | {"quote": CORRECTION["user"]},
        "triage": lambda asked: PLAN,
        "further": lambda asked: FURTHER,
        "build": build,
        "critic": by_the_total,
    }
    model_server.script = lambda asked: given[kind_of(asked)](asked)
    user.env["REFLECTION_GUARD_OPENAI_BASE_URL"] = f"{model_server.url}/v1"
    return given


def requests(model_server, kind):
    return [asked for asked in model_server.requests if kind_of(asked) == kind]


def test_a_proposal_shows_its_replay_its_cost_and_its_recipient_before_approval(user, answers, model_server):
    user.learn(CORRECTION)
    shown = user.run("proposals").stdout
    assert "About 1 call a day would have waited for a model:\n  shop order lamp --total 180" in shown
    assert f"is sent to the model at {model_server.url}" in shown and STATEMENT in shown
    assert "stop:  shop checkout" in shown and "It would miss: ./buy.sh 70" in shown
    [proposal] = user.json("proposals")
    assert proposal["stop"][0] == ORDER["args"]["command"] and proposal["replay"]["critic_calls_per_day"] == 1
    assert not requests(model_server, "critic") and user.json("gates") == []


def test_triage_is_shown_the_names_of_the_tools_in_use_and_none_of_their_values(user, answers, model_server):
    user.learn(CORRECTION)
    tools = data_in(requests(model_server, "triage")[0].prompt)["tools_in_use"]
    assert tools == {"mcp__notes__add": ["title"], "shell": ["command"], "shell: shop": ["order", "--total"]}


def test_the_draft_that_was_replayed_goes_live_once_the_critic_gets_its_examples_right(user, answers, model_server):
    user.learn(CORRECTION)
    drafts = len(requests(model_server, "build"))
    result = user.run("approve", "P1").stdout
    assert "is live" in result and "is sent to the model at" in result
    assert (len(requests(model_server, "build")), len(requests(model_server, "critic"))) == (drafts, 4)
    assert 'program = "shop"' in user.run("gates", "show", "spending").stdout


def test_the_gate_takes_the_name_that_the_model_gave(user, answers):
    answers["triage"] = lambda asked: PLAN | {"name": "Orders above 50!"}
    user.learn(CORRECTION)
    assert user.json("approve", "P1")["gate"] == "orders-above-50"


def test_a_gate_whose_examples_the_critic_gets_wrong_is_not_built(user, answers):
    user.learn(CORRECTION)
    answers["critic"] = lambda asked: ruling(True)
    assert "must allow but stops: shop order pen" in user.run("approve", "P1", ok=False).stderr
    assert user.json("gates") == []


@pytest.mark.parametrize(("critic", "proposals"), [("work", 0), ("false", 1)])
def test_a_reminder_is_only_for_an_owner_with_no_critic(user, answers, critic, proposals):
    answers["triage"] = lambda asked: PLAN | {"critic": "", "action": "remind"}
    user.env["REFLECTION_GUARD_CRITIC"] = critic
    user.learn(CORRECTION)
    assert len(user.json("proposals")) == proposals


def test_an_adopted_rule_that_is_hard_to_undo_is_triaged_once_with_the_text_around_it(user, answers, model_server):
    rules = ["Keep your answers friendly.", "Never spend more than 50 on one order."]
    picks = [{"number": number, "rule": rule, "absolute": True} for number, rule in enumerate(rules)]
    answers["adopt"] = lambda asked: {"rules": picks}
    answers["irreversible"] = lambda asked: {"numbers": [2]}
    file = user.file("policy.md", "".join(f"- {rule}\n" for rule in rules) + "\nOrders are placed with `shop`.\n")
    assert [bool(rule["proposal"]) for rule in user.json("adopt", file)] == [True, False]
    [asked] = requests(model_server, "triage")
    assert "Orders are placed with `shop`." in data_in(asked.prompt)["context"]
    sent = len(model_server.requests)
    user.run("adopt", file)
    assert len(model_server.requests) == sent and user.json("proposals")[0]["critic"] == STATEMENT


BY_HAND = GATE.replace("PROGRAMS", '"shop"') + '[examples]\nstop = ["shop order --total 90"]\nallow = ["ls"]\n'


def test_with_no_model_the_examples_that_reach_the_critic_are_reported_as_unchecked(user):
    added = user.run("gates", "add", user.file("spending.toml", BY_HAND)).stdout
    assert "unchecked, as only the critic can decide it: shop order --total 90" in added and "No model" in added
    assert user.json("gates", "test") == [
        {"name": "spending", "ok": True, "misses": [], "unchecked": ["shop order --total 90"]}
    ]


def test_with_a_model_a_gate_that_is_added_must_satisfy_the_critic(user, answers):
    file = user.file("spending.toml", BY_HAND.replace("90", "9"))
    assert "must stop but allows" in user.run("gates", "add", file, ok=False).stderr
    assert "unchecked" not in user.run("gates", "add", user.file("spending.toml", BY_HAND)).stdout


def test_a_shared_gate_that_asks_the_critic_says_who_is_sent_what_and_is_not_checked_in_a_diff(user, answers):
    repository(user.folder)
    (user.folder / ".reflection-guard/gates").mkdir(parents=True)
    source = 'message = "No names."\n[[when]]\non = "write"\npath = "*.md"\ncritic = "It names a client."\n'
    user.file(".reflection-guard/gates/clients.toml", source)
    git(user.folder, "add", ".reflection-guard")
    git(user.folder, "commit", "-m", "Share")
    user.file("notes.md", "Acme")
    git(user.folder, "add", "notes.md")
    assert json.loads(user.run("check", "--diff", "--json").stdout)["skipped"] == ["clients"]
    assert "is sent to the model at" in user.run("gates", "trust", "--yes").stdout
