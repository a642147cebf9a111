import json
import sqlite3
from contextlib import closing

import pytest

from reflection_guard.chat.discord.cards import card
from reflection_guard.records import Replay
from reflection_guard.review import inbox
from tests.fakes.discord import STRANGER
from tests.review.waiting import one_of_each, proposal
from tests.support import DASHES, NPM, fake_agent, free_port, lines_of, until


@pytest.fixture
def owner(user, discord):
    user.env |= discord.env
    return user


def shown(message):
    return json.dumps(message["embeds"], ensure_ascii=False)


@pytest.mark.daemon
def test_the_proposal_for_an_adopted_rule_that_was_never_broken_is_not_posted(owner, discord):
    owner.file("CLAUDE.md", "Never run sudo.")
    assert [one["proposal"] for one in owner.json("adopt")] == ["P1"]
    owner.serve()
    owner.learn(NPM)
    until(lambda: discord.about("pnpm"))
    assert len(discord.messages) == 1


@pytest.mark.daemon
def test_only_approvers_count_a_double_click_builds_once_and_buttons_outlive_a_restart(owner, discord, tmp_path):
    owner.env["REFLECTION_GUARD_AGENT_COMMAND"] = fake_agent("slow", tmp_path / "report")
    owner.learn(NPM)
    daemon = owner.serve()
    message = until(lambda: discord.about("pnpm"))
    assert list(discord.buttons(message)) == ["Approve", "Watch first", "Edit examples", "Change", "Reject"]
    daemon.kill()
    until(lambda: not discord.sockets)
    owner.serve()
    until(lambda: discord.sockets)

    discord.click(message, "Approve", STRANGER)
    assert "listed approvers" in until(lambda: discord.callbacks)[0]["data"]["content"]
    before = json.loads(json.dumps(message))
    for _ in range(2):
        discord.click(before, "Approve")
    until(lambda: "building" in shown(message))
    until(lambda: "is live" in shown(message))
    assert (
        sum("pid" in line for line in lines_of((tmp_path / "report").read_text())) == 1 and len(discord.messages) == 1
    )
    assert owner.shell("npm ci")["action"] == "block"

    discord.click(message, "Undo")
    until(lambda: owner.shell("npm ci")["action"] == "allow" and "pnpm" in owner.turn("hello"))


@pytest.mark.daemon
def test_examples_are_edited_in_a_form_and_watch_first_only_records(owner, discord):
    owner.learn(NPM, DASHES)
    owner.serve()
    message, other = until(lambda: discord.about("pnpm")), until(lambda: discord.about("dashes"))
    until(lambda: discord.sockets)
    discord.click(message, "Edit examples")
    form = until(lambda: discord.callbacks)[0]["data"]
    assert "npm install zod" in json.dumps(form)
    discord.submit(form, message, stop="npm ci", allow="npm view\npnpm i")
    until(lambda: "npm view" in shown(message))
    discord.click(message, "Watch first")
    discord.click(other, "Reject")
    until(lambda: "shadow mode" in shown(message) and "Rejected" in shown(other))
    assert owner.shell("npm ci")["action"] == "allow" and owner.json("gates")[0]["firings"] == 1

    owner.run("forget", "P1")
    until(lambda: len(discord.messages) == 1)


@pytest.mark.daemon
def test_a_proposal_made_in_an_outage_is_posted_after_it_once_even_if_the_answer_is_lost(owner, discord):
    discord.down = True
    owner.serve()
    owner.learn(NPM)
    until(lambda: "Discord" in owner.workspace.log.read_text())
    discord.down, discord.lose_answers = False, True
    message = until(lambda: discord.about("pnpm"))
    discord.lose_answers = False
    owner.run("reject", "P1")
    until(lambda: "Rejected" in shown(message))
    assert len(discord.messages) == 1


@pytest.mark.daemon
def test_users_text_pings_nobody_holds_no_secret_and_fits(owner, discord):
    noise = (
        "@everyone <@400> **b** [x](http://example.com) \x1b[2J \ud83d \0 שלום\u202e ghp_" + "Ab1" * 12 + " 😀_" * 2000
    )
    owner.learn(
        NPM
        | {"user": f"{NPM['user']} {noise}", "tools": [{"tool": "shell", "args": {"command": f"npm i '``` {noise}'"}}]}
    )
    owner.serve()
    message = until(lambda: discord.about("pnpm"))
    assert message["allowed_mentions"] == {"parse": []} and "שלום" in shown(message)
    assert not any(text in shown(message) for text in ("@everyone", "<@400>", "Ab1Ab1", "\\u001b", "\u202e"))
    assert message["embeds"][0]["fields"][1]["value"].count("```") == 2


@pytest.mark.daemon
def test_the_weekly_digest_is_posted_when_there_is_something_to_decide(owner, discord, store):
    for _ in range(2):
        owner.run("lessons", "add", "No em dashes")
    store.remember("digest", store.now() - 8 * 86_400)
    owner.serve()
    digest = until(lambda: discord.about("tidy-up"))
    finding = until(lambda: discord.sockets and discord.card("R1.1"))
    assert "say the same" in shown(digest)
    discord.click(digest, "Approve all")
    until(lambda: "It is applied" in shown(finding) and list(discord.buttons(digest)) == ["Undo"])
    assert store.lessons.count(state="active") == 1
    discord.click(digest, "Undo")
    until(lambda: store.lessons.count(state="active") == 2)


@pytest.mark.daemon
def test_each_thing_in_the_inbox_has_a_card_whose_buttons_decide_it(owner, discord, store):
    keys = one_of_each(store)
    owner.serve()
    cards = {kind: until(lambda key=key: discord.card(key)) for kind, key in keys.items()}
    until(lambda: discord.sockets)
    assert {item["id"] for item in owner.json()} == set(keys.values()) and len(discord.messages) == len(keys)
    assert "pay --to kim@example.com" in shown(cards["question"])
    for message in cards.values():
        discord.click(message, "Approve", STRANGER)
    until(lambda: len(discord.callbacks) == len(cards))
    assert len(owner.json()) == len(keys)
    for message in cards.values():
        discord.click(message, "Reject")
    until(lambda: not any(map(discord.buttons, cards.values())))
    assert owner.json() == []
    owner.run("forget", keys["candidate"])
    until(lambda: not discord.card(keys["candidate"]))


@pytest.mark.daemon
def test_a_gate_is_changed_in_a_form_and_the_new_card_shows_the_real_call(owner, discord):
    owner.learn(NPM)
    owner.serve()
    message = until(lambda: discord.sockets and discord.card("P1"))
    discord.click(message, "Approve")
    until(lambda: "Undo" in discord.buttons(message))
    until(lambda: owner.shell("npm link ../my_lib")["action"] == "block")
    owner.settle()
    discord.click(message, "Last stop was wrong")
    until(lambda: "npm link ../my_lib" in json.dumps(discord.callbacks))
    discord.submit(discord.form(message, "Change"), message, STRANGER, words="npm link is fine")
    until(lambda: "listed approvers" in json.dumps(discord.callbacks))
    discord.submit(discord.form(message, "Change"), message, words="npm link is fine")
    change = until(lambda: discord.card("P2"))
    assert "would now have allowed" in shown(change) and "npm link ../my_lib" in shown(change)
    discord.click(change, "Approve")
    until(lambda: owner.shell("npm link ../my_lib")["action"] == "allow")
    assert owner.shell("npm ci")["action"] == "block" and len(owner.json("proposals")) == 2


@pytest.mark.daemon
def test_a_few_cards_are_posted_at_a_time_and_one_that_is_always_refused_holds_up_none(owner, discord, store):
    discord.refuses = {"tool10": 400, "tool11": 403}
    for number in range(10, 18):
        proposal(store, f"tool{number}")
    owner.serve()
    until(lambda: discord.sockets and discord.about("3 more"))
    assert "refused this card" in shown(discord.card("P1")) and not discord.buttons(discord.card("P1"))
    assert [bool(discord.card(f"P{number}")) for number in range(2, 9)] == [False] + [True] * 3 + [False] * 3
    discord.click(discord.card("P3"), "Reject")
    until(lambda: discord.card("P6") and discord.about("2 more"))


@pytest.mark.daemon
def test_behind_a_proxy_cards_arrive_and_clicks_count(owner, discord):
    """Nothing listens at Discord's address, so only what goes through the proxy reaches the fake."""
    owner.env |= {"FAKE_DISCORD": f"127.0.0.1:{free_port()}", "HTTPS_PROXY": f"http://{discord.address}"}
    owner.learn(NPM)
    owner.serve()
    message = until(lambda: discord.sockets and discord.card("P1"))
    discord.click(message, "Reject")
    until(lambda: "Rejected" in shown(message) and discord.callbacks)
    assert "can post in #alerts" in owner.run("doctor", process=True).stdout


@pytest.mark.parametrize(
    ("setting", "value", "told"),
    [("TOKEN", "bad", "refused the token"), ("CHANNEL", "7", "no channel 7"), ("APPROVERS", "", "discord_approvers")],
)
def test_doctor_names_a_bad_setting(owner, setting, value, told):
    owner.env[f"REFLECTION_GUARD_DISCORD_{setting}"] = value
    assert told in owner.run("doctor", ok=False).stdout


def test_doctor_names_a_missing_permission(owner, discord):
    assert "can post in #alerts" in owner.run("doctor").stdout
    discord.permissions &= ~16384
    assert "Embed Links" in owner.run("doctor", ok=False).stdout


@pytest.mark.daemon
def test_without_discord_the_owner_is_told_once_and_decides_in_the_chat(user):
    user.learn(NPM, DASHES)
    user.serve()
    user.settle()
    for key in ("P1", "P2"):
        assert key in user.post("context", notices=True)["notice"]
        user.settle()
    assert user.post("context", notices=True)["notice"] == ""
    key = next(one["id"] for one in user.json("proposals") if "pnpm" in one["lesson"])
    assert "is live" in user.post("command", text=f"approve {key.lower()}")["text"]
    assert "em dashes" in user.post("command", text="dismiss")["text"]
    assert "pnpm" in user.turn("hello") and user.shell("npm ci")["action"] == "block"


@pytest.mark.daemon
def test_a_click_is_answered_before_anything_is_written(owner, discord, store):
    owner.learn(NPM)
    owner.serve()
    message = until(lambda: discord.about("pnpm"))
    until(lambda: discord.sockets and "shown" in store.recall("post P1"))
    with closing(sqlite3.connect(owner.workspace.database, isolation_level=None)) as busy:
        busy.execute("BEGIN IMMEDIATE")
        discord.click(message, "Reject")
        assert until(lambda: discord.callbacks)[0]["type"] == 6  # "heard", and no complaint about the lock
        until(lambda: "locked" in json.dumps(discord.callbacks))
    discord.click(message, "Reject")
    until(lambda: "Rejected" in shown(message))


def test_a_card_keeps_its_counts_and_cost_however_long_the_calls_are(store):
    calls = [f"shop order --item {'x' * 200}{number}" for number in range(5)]
    replay = Replay(total=90, stopped=5, stops=calls, critic_calls_per_day=2.5, to_the_critic=calls)
    proposal(store, "shop", replay=replay, critic="It costs over 50.", sends_to="a model", quote="`[a](b)` " * 900)
    embed = card(store, inbox.find(store, "P1")).embed
    said, *_, foreseen, _, _ = (field.value for field in embed.fields)
    assert all(part in foreseen for part in ("5 of 90 calls", "shop order --item", "2.5 calls a day", "over 50"))
    assert "[a](b)" not in said and max(len(field.value) for field in embed.fields) <= 1024


@pytest.mark.daemon
def test_a_notice_and_an_answer_are_spelt_for_the_host_that_shows_them(user):
    user.learn(NPM)
    user.serve()
    user.settle()
    assert "` /reflection approve P1`" in user.post("context", notices=True, host="codex", session="a")["notice"]
    text = "Ask kim@example.com about __init__.py"
    assert text in user.post("command", text=f"remember {text}", host="claude-code")["text"]
    assert "kim@example.com about `__init__.py`" in user.post("command", text="lessons", host="openclaw")["text"]
