"""A gate changes by words, by examples, in an editor, or because its lesson moved on."""

import json

import pytest

from reflection_guard.proposals.decisions import free_name
from tests.fakes.models import data_in, verdict
from tests.support import NPM, lines_of


def shell(command):
    return {"tool": "shell", "args": {"command": command}}


def actions(user, *commands):
    bodies = "".join(json.dumps(shell(command)) + "\n" for command in commands)
    return [line["action"] for line in lines_of(user.run("check", "--json", stdin=bodies).stdout)]


@pytest.fixture
def gated(user):
    user.learn({"user": "Thanks.", "assistant": "Linked.", "tools": [shell("cd lib && npm link")]}, NPM)
    assert "would have stopped 2 of 2 calls" in user.run("proposals").stdout
    user.run("approve", "P1")
    return user


@pytest.mark.parametrize("key", ["npm", "NO NPM", "L1", "p1"])
def test_a_change_in_words_shows_the_real_calls_that_it_frees_and_waits_for_approval(gated, key):
    shown = gated.run("change", key, "npm link is fine").stdout
    assert "It would now have allowed 1 of 2 calls:\n  cd lib && npm link" in shown
    assert actions(gated, "npm link") == ["block"]
    gated.run("approve", "P2")
    assert actions(gated, "npm link", "npm ci") == ["allow", "block"]
    gated.run("undo", "P2")
    assert actions(gated, "npm link") == ["block"]


@pytest.mark.parametrize(("program", "call"), [("git push -f", "git push -f origin scratch"), ("rm", "rm build")])
def test_leave_for_one_branch_or_file_is_for_no_other(user, program, call):
    user.run("gates", "add", user.file("careful.toml", f'message = "No."\n[[when]]\nprogram = "{program}"\n'))
    user.run("gates", "edit", "careful", "--allow", call)
    user.run("approve", "P1")
    assert actions(user, call, f"cd lib && {call} 2>&1 | tail", f"{call} main") == ["allow", "allow", "block"]


def test_a_change_to_a_proposal_that_still_waits_replaces_it(user):
    user.learn(NPM)
    user.run("change", "P1", "npm", "link", "is", "fine")
    assert [(one["kind"], one["state"]) for one in user.json("proposals")] == [
        ("create", "closed"),
        ("create", "pending"),
    ]
    user.run("approve", "P2")
    assert actions(user, "npm link", "npm ci") == ["allow", "block"]


def test_words_that_need_a_model_get_the_way_that_needs_none(gated):
    assert "gates edit no-npm-pnpm --allow" in gated.run("change", "npm", "linking does no harm", ok=False).stderr
    assert "allowed 1 of 2" in gated.run("gates", "edit", "npm", "--allow", "cd lib && npm link").stdout
    gated.run("approve", "P2")
    assert actions(gated, "npm link", "npm ci") == ["allow", "block"]


def with_a_model(user, model_server, change, gate):
    def script(asked):
        if "whether the gate should change" in asked.text:
            return change
        return f"```toml\n{gate}```" if "Write a gate" in asked.text else verdict(NPM["user"]) | {"quote": NPM["user"]}

    model_server.script = script
    user.env["REFLECTION_GUARD_OPENAI_BASE_URL"] = f"{model_server.url}/v1"


def test_a_model_reads_any_words_and_may_change_the_action(gated, model_server):
    change = {"change": "other", "plan": "Ask instead.", "action": "ask"}
    with_a_model(gated, model_server, change, 'message = "Use pnpm."\naction = "ask"\n[[when]]\nprogram = "npm"\n')
    assert (
        "Tried on 2 calls, it would have changed no verdict" in gated.run("change", "npm", "just check with me").stdout
    )
    gated.run("approve", "P2")
    assert actions(gated, "npm ci") == ["ask"]


def test_undoing_a_change_to_a_reminder_makes_the_lesson_gated_again(gated, model_server):
    change = {"change": "other", "plan": "Only remind.", "action": "remind"}
    with_a_model(gated, model_server, change, 'message = "Use pnpm."\naction = "remind"\n[[when]]\nprogram = "npm"\n')
    gated.run("change", "npm", "a reminder will do")
    gated.run("approve", "P2")
    assert gated.json("lessons")[0]["state"] == "hot"
    gated.run("undo", "P2")
    assert gated.json("lessons")[0]["state"] == "gated"


def test_words_that_change_nothing_raise_nothing_and_say_why(gated, model_server):
    with_a_model(gated, model_server, {"change": "none", "reason": "It allows that already."}, "")
    assert "It allows that already." in gated.run("change", "npm", "let pnpm through", ok=False).stderr
    assert len(gated.json("proposals")) == 1


AGAIN = NPM | {"tools": [shell("npx tsc"), shell("pnpm add zod"), shell("ls")]}


def test_a_gated_lesson_that_is_corrected_again_raises_a_widening_on_the_offence_and_not_the_last_call(gated):
    gated.learn(AGAIN)
    widening = gated.json("proposals")[-1]
    assert (widening["kind"], widening["stop"][0]) == ("widen", "npx tsc")
    gated.run("approve", widening["id"])
    assert actions(gated, "npx tsc", "pnpm add zod", "npm ci") == ["block", "allow", "block"]


def test_a_model_names_the_offence_among_the_calls(gated, model_server):
    gate = 'message = "Use pnpm."\n[[when]]\nprogram = ["npm", "npx"]\n'
    with_a_model(gated, model_server, {"change": "widen", "offence": 1, "plan": "Stop npx too."}, gate)
    gated.learn(AGAIN)
    [asked] = [one for one in model_server.requests if "whether the gate should change" in one.text]
    assert data_in(asked.prompt)["tools"][0] == "1. npx tsc"
    assert "It would also have stopped 1 of 5 calls:\n  npx tsc" in gated.run("proposals").stdout


def test_a_repeat_that_the_gate_would_have_stopped_widens_nothing(gated):
    gated.learn(NPM | {"assistant": "I installed it again."})
    assert len(gated.json("proposals")) == 1


def test_rewording_keeps_the_exceptions_that_the_owner_approved(gated):
    gated.run("change", "npm", "npm link is fine")
    gated.run("approve", "P2")
    gated.run("lessons", "reword", "L1", "Do not use npm here, use pnpm")
    gated.run("approve", "P3")
    assert actions(gated, "npm link", "npm ci") == ["allow", "block"]
    assert "Its gate still holds" in gated.run("lessons", "drop", "L1").stdout


def test_rewording_a_gated_lesson_raises_a_proposal(gated):
    gated.run("lessons", "reword", "L1", "Never use yarn.")
    assert actions(gated, "npm ci", "yarn add x") == ["block", "allow"]
    gated.run("approve", "P2")
    assert actions(gated, "npm ci", "yarn add x") == ["allow", "block"]


def test_an_edit_goes_live_only_if_it_passes_the_examples_and_keeps_the_mode(gated):
    gated.run("gates", "shadow", "npm")
    gated.env["EDITOR"] = """sed -i 's/^program = .*/program = "yarn"/'"""
    refused = gated.run("gates", "edit", "npm", ok=False).stderr
    assert "must stop but allows" in refused and "Your text is in" in refused
    gated.env["EDITOR"] = """sed -i '/^.examples/i [[unless]]\\nprogram = "npm link"'"""
    assert "allowed 1 of 2 calls" in gated.run("gates", "edit", "npm").stdout
    [gate] = gated.json("gates")
    assert gate["mode"] == "shadow" and "npm link" in gate["source"]


def test_a_part_that_fits_two_gates_is_refused_with_both_names(gated):
    gated.run("gates", "add", gated.file("npm-publish.toml", 'message = "No."\n[[when]]\ndoes = "publish"\n'))
    assert "no-npm-pnpm, npm-publish" in gated.run("gates", "off", "npm", ok=False).stderr
    assert "npm-publish is off" in gated.run("gates", "off", "publ").stdout


def test_a_stop_names_the_alternative_that_the_owner_gave(user):
    user.learn({"user": "Never push straight to main. Make a PR.", "tools": [shell("git push origin main")]})
    user.run("approve", "P1")
    assert "Make a PR." in user.json("check", stdin=json.dumps(shell("git push origin main")))["reason"]


@pytest.mark.parametrize(
    ("lesson", "name"),
    [
        ("Don't use npm here, use pnpm.", "no-npm-pnpm"),
        ("Never restart the gateway unless I ask you to.", "never-restart-gateway-unless-i-ask"),
        ("Never run git stash in the main checkout, others work there", "never-run-git-stash-in-main-checkout"),
        ("Never send a markdown table unless it's inside a code block", "never-send-markdown-table"),
        ("In this repo, always ask before sending any email", "ask-before-sending-email"),
        ("If the user is a member, and complains, offer a certificate", "offer-certificate"),
        ("Change flights: basic economy is fixed.", "change-flights-basic-economy-is-fixed"),
        ("Cabin class must be the same across all the flights", "cabin-class-must-be-same"),
        ("決して", "gate"),
    ],
)
def test_a_generated_name_ends_on_a_whole_phrase(store, lesson, name):
    assert free_name(store, lesson) == name


def test_a_long_call_is_shown_by_the_command_at_issue(user):
    user.learn({"user": "Never force push.", "tools": [shell(f"echo {'x' * 100} && git push -f origin main")]})
    assert "1 of 1 call:\n  git push -f origin main" in user.run("proposals").stdout


def test_leave_for_a_branch_comes_with_an_example(user):
    user.learn({"user": "Never use git stash.", "tools": [shell("git stash")]})
    assert "allow: git stash  (on the branch staging)" in user.run("change", "P1", "it's fine on staging").stdout
