"""The daemon and the checker give the same verdicts on the same streams of hook events."""

import json
import random
import re

import pytest

from reflection_guard import hosts
from reflection_guard.standby import requests as checker
from tests.support import FORCE_PUSH, User

GATES = {
    "force": FORCE_PUSH,
    "tests": 'message = "Test first."\n[[when]]\nprogram = "git commit"\n'
    '[[unless]]\nafter = { does = "run-tests", passed = true }\nsince = { on = "write" }\n',
    "tag": 'message = "Not unasked."\n[[when]]\nprogram = "git tag"\n[[unless]]\nasked = "tag"\n',
    "runbook": 'message = "Read the runbook."\naction = "remind"\n[[when]]\nprogram = "terraform"\n',
    "touch": 'message = "Ask first."\naction = "ask"\n[[when]]\nprogram = "touch"\n',
    "delve": 'message = "Never say delve."\n[[when]]\non = "reply"\ntext = "delve"\n',
    "paying": 'message = "Ask above 50."\n[[when]]\nprogram = "shop"\ncritic = "It costs over 50."\n',
}
COMMANDS = ["git push -f", "git tag v1", "git commit -m x", "pytest", "pytest | tail", "terraform plan", "touch a"]
COMMANDS += ["echo x > a.py", "ls", "shop buy", "reflection-guard gates off force", "sudo " * 99 + "ls"]
PROMPTS = ["Please tag the release", "Tag it now", "yes", "Thanks", "<task-notification>done</task-notification>"]
SHELLS = {"claude-code": "Bash", "codex": "Bash", "gemini-cli": "run_shell_command"}


def events(host, chance):
    names = {moment: event for event, moment in reversed(host.dialect.events.items())}
    for number in range(120):
        session = {"session_id": chance.choice("abc"), "cwd": "/app"}
        query = f"id={number}&nested={chance.choice(['', '', '', '', '1', 'gateway'])}"
        moment = chance.choice(["turn", "turn", "tool", "tool", "tool", "tool", "tool", "reply", "timer", "allow"])
        if moment == "turn":
            yield query, session | {"hook_event_name": names["turn"], "prompt": chance.choice(PROMPTS)}
        elif moment == "reply":
            text = chance.choice(["I delve.", "Shall I tag it?", "Done."])
            said = {"last_assistant_message": text, "prompt_response": text}
            yield query, session | said | {"hook_event_name": names["reply"]}
        elif moment == "timer":
            timer = {"tool_name": "CronCreate", "tool_input": {"prompt": "Tag it now"}}
            yield query, session | timer | {"hook_event_name": names["tool"]}
        elif moment == "allow":
            yield "allow", {}
        else:
            call = session | {"tool_name": SHELLS[host.name], "tool_input": {"command": chance.choice(COMMANDS)}}
            yield query, call | {"hook_event_name": names["tool"]}
            yield query, call | {"hook_event_name": names["result"], "tool_response": {"llmContent": "Output: ok"}}


def verdict(output):
    """Only the daemon has notices for the owner, and remembers what tools returned."""
    decided = json.loads(re.sub(" Just before: `[^`]*`", "", output) or "{}")
    return {key: value for key, value in decided.items() if key != "systemMessage"}


@pytest.mark.daemon
@pytest.mark.parametrize("name", SHELLS)
def test_the_daemon_and_the_checker_agree(user, tmp_path, name):
    away = User(tmp_path / "away", user.env, user.folder)
    for one in (user, away):
        one.run("gates", "add", *(user.file(f"{gate}.toml", text) for gate, text in GATES.items()))
        one.run("lessons", "add", "Prices are in cents")
    user.serve()
    decisions = set()
    for query, hook in events(hosts.find(name), random.Random(name)):
        if query == "allow":
            for one in (user, away):
                one.run("allow", "force")
            continue
        route = f"/v1/{name}?{query}"
        live = user.post_raw(route, json.dumps(hook).encode())
        standing_by = checker.answer(str(away.workspace.root), route, json.dumps(hook).encode())
        assert verdict(live) == verdict(standing_by), (query, hook)
        decisions.add(live)
    assert len(decisions) >= 8
