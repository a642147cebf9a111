"""The gate that is always on."""

import pytest

from reflection_guard.gates.builtin import Protected
from reflection_guard.gates.engine import Engine
from reflection_guard.gates.session import Session
from reflection_guard.records import ToolRequest


@pytest.mark.parametrize(
    ("arguments", "action"),
    [
        ("export ~/.claude/settings.json", "ask"),
        ("report --output ~/.config/reflection-guard/config.toml", "ask"),
        ("export lessons.jsonl", "allow"),
        ("report", "allow"),
    ],
)
def test_an_export_or_report_needs_leave_only_to_replace_a_file_of_ours(arguments, action):
    engine = Engine(home="/home/me", ours=Protected(registrations=["/home/me/.claude/settings.json"]))
    call = ToolRequest(session="s", tool="shell", args={"command": f"reflection-guard {arguments}"}, project="/app")
    assert engine.tool(call, Session())[0].action == action
