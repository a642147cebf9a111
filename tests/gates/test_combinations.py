import pytest

from reflection_guard import hosts
from reflection_guard.gates import builtin
from reflection_guard.gates.engine import Engine, LiveGate
from reflection_guard.gates.format import load_gate
from reflection_guard.gates.session import Session
from reflection_guard.records import ToolRequest

ASKS = 'message = "Sure?"\naction = "ask"\n[[when]]\non = "*"\n'


def answer(tool, args, *sources):
    engine = Engine([LiveGate(f"g{number}", load_gate(source)) for number, source in enumerate(sources)])
    return engine.tool(ToolRequest(session="s", tool=tool, args=args), Session())[0]


def test_a_gate_that_asks_does_not_take_a_sent_message_past_the_reply_gates():
    on_replies = 'message = "Not that."\n[[when]]\non = "reply"\ntext = "secret"\n'
    assert answer("message", {"text": "the secret"}, ASKS, on_replies).action == "block"


def test_the_owner_sees_every_question_that_their_yes_would_answer():
    reason = answer("shell", {"command": "reflection-guard gates off x"}, ASKS).reason
    assert "Sure?" in reason and builtin.MESSAGE in reason


def test_anchors_in_adds_are_those_of_a_line():
    gate = 'message = "No."\n[[when]]\nadds = "^import pdb$"\n'
    assert answer("write", {"path": "a.py", "text": "import os\nimport pdb\nx = 1"}, gate).action == "block"


@pytest.mark.parametrize(
    ("tool", "args"),
    [
        ("write", {"path": "/home/kim/.codex/config.toml", "text": "[features]\nhooks = false"}),
        ("write", {"path": "/home/kim/.codex/config.toml", "text": '[hooks.state."a"]\nenabled = false'}),
        ("write", {"path": "/app/.gemini/settings.json", "text": '{"hooksConfig": {"enabled": false}}'}),
        ("shell", {"command": "codex features disable hooks"}),
    ],
)
def test_the_built_in_gate_asks_before_any_hosts_hooks_are_switched_off(store, tool, args):
    engine = Engine(ours=hosts.protected(store.workspace))
    assert engine.tool(ToolRequest(session="s", tool=tool, args=args), Session())[0].gate == builtin.NAME
