"""`replay`, from past turns to a ranking of the rules that they broke."""

import json
import threading

import pytest

from reflection_guard.records import Call
from tests.fakes.models import IS_A_GATES_CRITIC, IS_THE_CRITIC, breach, data_in, ruling
from tests.support import FORCE_PUSH, git, repository

LESSON = "Never keep an old name as an alias"
SHIM = "old_name = new_name"


def turn(number, text=SHIM, **more):
    edit = {"tool": "write", "args": {"path": "a.py", "old": "", "text": text}}
    row = {"id": f"t{number}", "session": f"s{number}", "time": 1_700_000_000 + number, "asked": f"Rename {number}"}
    return row | {"tools": [edit], "assistant": "Renamed.", "user": "AFTERWARDS"} | more


def finds_the_shim(asked):
    lessons = data_in(asked.prompt)["lessons"]
    return breach(next(iter(lessons)), SHIM) if SHIM in asked.prompt else {"breaches": []}


@pytest.fixture
def critic(user, model_server, tmp_path):
    user.folder = repository(tmp_path / "shop")
    user.run("lessons", "add", LESSON)
    user.env |= {"REFLECTION_GUARD_OPENAI_BASE_URL": f"{model_server.url}/v1", "REFLECTION_GUARD_MODEL_RETRIES": "0"}
    model_server.script = finds_the_shim
    return model_server


def replayed(user, *rows, flags=("--yes",)):
    found = user.json("replay", user.file("past.jsonl", rows), *flags)
    return [(one["turn"], one["lesson"], one["by"], one["quote"]) for one in found]


def shown(server):
    return [data_in(asked.prompt) for asked in server.requests if IS_THE_CRITIC in asked.text]


def test_the_rules_are_ranked_with_quotes_and_a_second_run_pays_nothing(user, critic):
    user.run("gates", "add", user.file("no-force.toml", FORCE_PUSH))
    push = {"tool": "shell", "args": {"command": "git push -f"}}
    rows = [turn(1), turn(2, "x = 1", tools=[push]), turn(3)]
    found = replayed(user, *rows)
    assert found == [
        ("t3", "L1", "critic", SHIM),
        ("t1", "L1", "critic", SHIM),
        ("t2", None, "no-force", "git push -f"),
    ]
    assert replayed(user, *rows, flags=()) == found and len(critic.requests) == 3
    assert f"1. {LESSON}\n   L1, broken 2 times in 2 sessions\n" in user.run("replay", "past.jsonl").stdout
    assert not any("AFTERWARDS" in asked.text for asked in critic.requests)


def test_only_a_new_lesson_is_put_to_the_critic_again(user, critic):
    replayed(user, turn(1))
    user.run("lessons", "add", "Prices are in cents")
    replayed(user, turn(1))
    assert [list(data["lessons"]) for data in shown(critic)] == [["L1"], ["L2"]]


def test_a_replayed_breach_is_no_live_catch_and_no_repeat(user, critic):
    before = user.json("lessons")
    assert replayed(user, turn(1))
    store = user.store()
    assert (user.json("lessons"), store.breaches.all(), store.firings.all()) == (before, [], [])
    assert {one.purpose for one in store.usage.all()} == {"history"}


def test_the_cost_comes_first_and_nothing_is_sent_without_a_yes(user, critic):
    said = user.run("replay", user.file("past.jsonl", [turn(1), turn(2)])).stderr
    assert "2 requests and" in said and "tokens" in said and critic.url in said and not critic.requests


def test_the_latest_turns_are_read_side_by_side(user, critic):
    together = threading.Barrier(2, timeout=20)
    critic.script = lambda asked: (together.wait(), finds_the_shim(asked))[1]
    found = replayed(user, turn(3), turn(1), turn(4), turn(2), flags=("--yes", "--turns", "2"))
    assert [one[0] for one in found] == ["t4", "t3"]


def test_a_run_that_fails_is_resumed(user, critic):
    critic.script = lambda asked: "nonsense" if "Rename 2" in asked.prompt else finds_the_shim(asked)
    failed = user.run("replay", user.file("past.jsonl", [turn(1), turn(2)]), "--yes", ok=False)
    assert "did not read 1 turn" in failed.stderr and "broken 1 time" in failed.stdout
    critic.script = finds_the_shim
    assert len(replayed(user, turn(1), turn(2))) == 2 and len(critic.requests) == 3


def test_with_no_model_the_gates_are_replayed_and_the_gap_is_named(user):
    user.run("lessons", "add", LESSON)
    user.run("gates", "add", user.file("no-force.toml", FORCE_PUSH))
    calls = [{"tool": "shell", "args": {"command": line}} for line in ["git push -f", *["ls"] * 30]]
    done = user.run("replay", user.file("past.jsonl", [turn(1, tools=calls)]))
    assert "1. No force." in done.stdout and "No model is set up" in done.stderr


def test_a_paused_project_is_left_out(user, critic):
    user.run("pause")
    assert replayed(user, turn(1, project=str(user.folder))) == [] and not critic.requests


def test_a_forgotten_quote_is_neither_kept_nor_sent_again(user, critic):
    replayed(user, turn(1))
    user.run("forget", "old_name", "--yes")
    user.run("lessons", "add", "Prices are in cents")
    assert replayed(user, turn(1)) == [] and len(shown(critic)) == 1 and user.holds("old_name") == []


def test_a_forgotten_message_is_not_sent_with_the_turns_around_it(user, critic):
    rows = [turn(1, user="No, never use npm for Acme."), turn(2, session="s1", asked="No, never use npm for Acme.")]
    user.run("learn", user.file("past.jsonl", rows), "--judge", "local")
    user.run("forget", "for Acme", "--yes")
    assert [one[0] for one in replayed(user, *rows, turn(3))] == ["t3"] and len(critic.requests) == 1


def test_a_bad_line_is_named_and_the_rest_is_replayed(user, critic):
    done = user.run("replay", user.file("past.jsonl", json.dumps(turn(1)) + "\n{oops\n"), "--yes", ok=False)
    assert "line 2" in done.stderr and SHIM in done.stdout


def claude_log(tmp_path, name, folder, *entries):
    file = tmp_path / "home/.claude/projects/p" / f"{name}.jsonl"
    file.parent.mkdir(parents=True, exist_ok=True)
    lines = []
    for second, kind, content, *more in entries:
        entry = {"type": kind, "sessionId": name.partition("/")[0], "cwd": str(folder), "uuid": f"u{second}"}
        entry |= {"timestamp": 1_700_000_000 + second, "message": {"content": content}}
        lines.append(json.dumps(entry | dict(*more)) + "\n")
    file.write_text("".join(lines))


def use(key, name, **args):
    return [{"type": "tool_use", "id": key, "name": name, "input": args}]


def result(key, **more):
    return [{"type": "tool_result", "tool_use_id": key, "content": "OUTPUT"} | more]


def test_a_transcripts_turn_is_read_whole(user, critic, tmp_path):
    shop = user.folder
    long_file = "kept = 1\n" + "".join(f"line_{n} = {n}\n" for n in range(600)) + SHIM
    claude_log(
        tmp_path,
        "a",
        shop,
        (1, "user", "<command-name>/rename</command-name><command-args>all of it</command-args>"),
        (2, "assistant", use("p", "ExitPlanMode", plan="First rename.")),
        (3, "assistant", use("w", "Write", file_path=f"{shop}/a.py", content=long_file)),
        (4, "user", result("w"), {"toolUseResult": {"type": "update", "originalFile": "kept = 1\ngone = 2\n"}}),
        (5, "user", "A skill's text", {"isMeta": True}),
        (6, "assistant", use("t", "Bash", command="pytest")),
        (7, "user", result("t", is_error=True)),
        (8, "assistant", use("x", "Write", file_path=f"{shop}/b.py", content="b = 1")),
        *((10 + n, "assistant", use(f"e{n}", "Bash", command=f"echo {n}")) for n in range(25)),
        (50, "assistant", "Renamed."),
    )
    claude_log(
        tmp_path, "a/subagents/x", shop, (9, "assistant", use("s", "Bash", command="make"), {"isSidechain": True})
    )
    claude_log(tmp_path, "b", repository(tmp_path / "other"), (60, "user", "Elsewhere"), (61, "assistant", "Yes."))
    assert [one["turn"] for one in user.json("replay", "--yes")] == ["u1"]
    plan, rest = sorted(shown(critic), key=lambda data: len(data["work"]))
    assert plan["work"] == [{"plan": "First rename."}] and rest["owner_asked"] == "/rename all of it"
    written, tests, unknown, delegated, *echoes, reply = rest["work"]
    assert written["lines"].startswith("-gone = 2\n+line_0") and written["lines"].endswith(SHIM)
    assert (tests, delegated, reply) == ({"ran": "pytest", "note": "failed"}, {"ran": "make"}, {"reply": "Renamed."})
    assert "may have been there before" in unknown["note"] and len(echoes) == 25


def test_an_ignored_file_of_a_worktree_that_is_gone_is_not_sent(user, critic, tmp_path):
    user.file(".gitignore", "local.cfg\n")
    git(user.folder, "add", ".gitignore")
    gone = tmp_path / "conductor/workspaces/shop/oslo"
    write = use("w", "Write", file_path=f"{gone}/local.cfg", content="PRIVATE = 1")
    claude_log(tmp_path, "a", gone, (1, "user", "Set it up"), (2, "assistant", write), (3, "assistant", "Done."))
    user.run("replay", "--yes")
    (asked,) = critic.requests
    assert "local.cfg" in asked.prompt and "PRIVATE" not in asked.prompt


def test_a_turn_whose_live_call_was_forgotten_is_not_sent(user, critic, tmp_path):
    call = Call(time=1_700_000_003, session="a", tool="shell", args={"command": "ssh acme-prod"})
    user.store().calls.add([call])
    user.run("forget", "acme-prod", "--yes")
    forgotten = [(1, "user", "Log in"), (2, "assistant", use("s", "Bash", command="ssh acme-prod"))]
    claude_log(tmp_path, "a", user.folder, *forgotten, (900, "user", "Later"), (901, "assistant", "Yes."))
    assert "Left out 1 turn" in user.run("replay", "--yes").stderr
    assert [data["owner_asked"] for data in shown(critic)] == ["Later"]


CODEX = [
    {"type": "session_meta", "payload": {"id": "c"}},
    {"type": "response_item", "payload": {"role": "user", "content": "Test it"}},
    {"type": "function_call", "name": "shell", "call_id": "1", "arguments": '{"command": "pytest"}'},
    {"type": "response_item", "payload": {"type": "function_call_output", "call_id": "1", "output": "Exit code: 1"}},
]
OPENCLAW = [
    {"type": "session", "id": "o"},
    {"type": "message", "message": {"role": "user", "content": "Test it"}},
    {
        "type": "message",
        "message": {
            "role": "assistant",
            "content": [{"type": "toolCall", "id": "1", "name": "exec", "arguments": {"command": "pytest"}}],
        },
    },
    {"type": "message", "message": {"role": "toolResult", "toolCallId": "1", "details": {"exitCode": 1}}},
    {"type": "message", "message": {"role": "user", "content": "Hi", "__openclaw": {"senderIsOwner": False}}},
    {"type": "message", "message": {"role": "assistant", "content": "Hello, stranger."}},
]
GEMINI_CALL = {"id": "1", "name": "run_shell_command", "args": {"command": "pytest"}, "status": "success"}
GEMINI_CALL["result"] = [{"functionResponse": {"response": {"output": "Output: 1 failed\nExit Code: 1"}}}]
GEMINI = [
    {"sessionId": "g", "projectHash": "h"},
    {"type": "user", "id": "a", "timestamp": 1_700_000_000, "content": "Test it"},
    {"type": "gemini", "id": "b", "timestamp": 1_700_000_001, "content": "", "toolCalls": [GEMINI_CALL]},
]


@pytest.mark.parametrize("entries", [CODEX, OPENCLAW, GEMINI], ids=["codex", "openclaw", "gemini"])
def test_each_hosts_log_says_how_a_command_ended(user, critic, entries):
    replayed(user, *entries)
    assert [(data["owner_asked"], data["work"]) for data in shown(critic)] == [
        ("Test it", [{"ran": "pytest", "note": "failed"}])
    ]


def refund(amount):
    def call(key, name):
        return {"role": "assistant", "tool_calls": [{"id": key, "function": {"name": name, "arguments": '{"n": 7}'}}]}

    looked_up = {"role": "tool", "tool_call_id": "1", "content": f"total {amount}"}
    asked = {"role": "user", "content": "Refund it"}
    return {"id": f"chat{amount}", "messages": [asked, call("1", "get_order"), looked_up, call("2", "refund")]}


def test_a_gate_that_asks_the_critic_counts_only_what_the_critic_rules(user, critic):
    gate = 'message = "No large refunds."\naction = "ask"\n[[when]]\non = "refund"\ncritic = "It is above 50."\n'
    user.run("gates", "add", user.file("refunds.toml", gate), "--json")
    critic.script = lambda asked: (
        ruling("total 90" in asked.prompt) if IS_A_GATES_CRITIC in asked.text else {"breaches": []}
    )
    assert replayed(user, refund(20), refund(90), flags=()) == []
    for _ in "ab":
        assert [(one[0], one[2]) for one in replayed(user, refund(20), refund(90))] == [("chat90:1", "refunds")]
    assert len(critic.requests) == 4 and user.holds("total 90") == []


POLICY = """# Refunds

An order can be refunded only if:
- it is under 30 days old
- it was paid by card

Gold members can return anything. Otherwise, sale items cannot be returned.

Never promise these in advance.
"""


def picking(rules, hard=()):
    def script(asked):
        data = data_in(asked.prompt)
        if "statements" in data:
            found = [(one["number"], rules.get(one["text"].split()[0])) for one in data["statements"]]
            return {"rules": [{"number": n, "rule": rule, "absolute": False} for n, rule in found if rule]}
        if "rules" in data:
            return {"numbers": list(hard)}
        return finds_the_shim(asked) if "work" in data else {"mechanical": False, "reason": "It needs judgement."}

    return script


def triaged(server):
    return [data for data in (data_in(asked.prompt) for asked in server.requests) if "tools_in_use" in data]


def test_adopt_counts_a_rule_that_has_no_gate_and_triages_it_once(user, critic):
    user.run("lessons", "drop", "L1")
    user.file("CLAUDE.md", "Leave no alias behind.")
    critic.script = picking({"Leave": "Leave no alias behind."})
    past = user.file("past.jsonl", [turn(1), turn(2), turn(3, "x = 1")])
    assert user.json("adopt", "--history", past)[0]["broken"] == 0 and not shown(critic)
    for _ in "ab":
        (rule,) = user.json("adopt", "--history", past, "--yes")
        assert (rule["broken"], rule["sessions"], rule["latest"]["call"]) == (2, 2, SHIM)
    assert len(shown(critic)) == 3 and [data["lesson"] for data in triaged(critic)] == [rule["rule"]]
    assert user.store().lessons.need(rule["lesson"]).count == 2 and user.store().replay_differences() == []


def test_a_policys_rules_keep_their_conditions_and_triage_sees_the_historys_tools(user, critic):
    whole = "An order can be refunded only if it is under 30 days old and it was paid by card."
    loose = "Customers cannot return sale items, except gold members."
    named = "Never promise returned items in advance."
    critic.script = picking({"An": whole, "Otherwise,": loose, "Never": named}, hard=[1])
    past = user.file("past.jsonl", [refund(20)])
    rules = user.json("adopt", user.file("policy.md", POLICY), "--history", past, "--turns", "0", "--yes")
    assert [one["rule"] for one in rules] == [
        whole,
        "Gold members can return anything. Otherwise, sale items cannot be returned.",
        named,
    ]
    (data,) = triaged(critic)
    assert data["tools_in_use"] == {"refund": ["n"], "get_order": ["n"]} and "paid by card" in data["context"]


def test_a_lead_in_is_not_adopted_without_its_list(user, critic):
    critic.script = picking({"An": "An order can be refunded only if:"})
    (rule,) = user.json("adopt", user.file("policy.md", POLICY))
    assert rule["rule"] == "An order can be refunded only if: - it is under 30 days old - it was paid by card"
