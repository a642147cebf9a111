import json
import signal
import subprocess
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reflection_guard.hosts.conversation import Reading
from reflection_guard.learning.history import reader
from reflection_guard.text.dates import iso
from tests.fakes.models import verdict
from tests.support import DASHES, NPM, examples, until

WHEN, SAID, NOISE = "2026-03-14T09:30:00.000Z", NPM["user"], "Never do that again, I told you."


def claude(kind, content, **more):
    return {
        "type": kind,
        "uuid": str(content)[:60],
        "sessionId": "s",
        "cwd": "/app",
        "timestamp": WHEN,
        "message": {"content": content},
    } | more


def codex(payload, kind="response_item"):
    return {"timestamp": WHEN, "type": kind, "payload": payload}


def claw(role, content, **more):
    return {
        "type": "message",
        "id": role + str(more),
        "timestamp": WHEN,
        "message": {"role": role, "content": content} | more,
    }


def node(key, parent, role, text):
    return {
        key: {
            "parent": parent,
            "message": {
                "id": key,
                "author": {"role": role},
                "create_time": 1773480600,
                "content": {"content_type": "text", "parts": [text]},
            },
        }
    }


REFUSAL = (
    "The user doesn't want to proceed with this tool use. The tool use was rejected. To tell you how to proceed, "
    "the user said:\n"
)
CHATGPT = [
    {
        "id": "c",
        "current_node": "d",
        "mapping": node("a", None, "system", NOISE)
        | node("b", "a", "assistant", "Installed.")
        | node("c", "b", "user", NOISE)
        | node("d", "b", "user", SAID),
    }
]
FILES = {
    "Claude Code": [
        {"type": "summary", "summary": NOISE},
        claude("user", NOISE, isCompactSummary=True),
        claude("user", NOISE, isSidechain=True),
        claude("user", f"<command-name>/clear</command-name><command-args>{NOISE}</command-args>"),
        claude(
            "assistant",
            [
                {"type": "text", "text": "Installed."},
                {"type": "tool_use", "name": "Bash", "input": {"command": "npm install zod"}},
            ],
        ),
        claude("user", [{"type": "tool_result", "content": REFUSAL + NOISE}]),
        claude("user", [{"type": "text", "text": "[Request interrupted by user for tool use]"}]),
        claude(
            "user",
            [
                {
                    "type": "tool_result",
                    "is_error": True,
                    "content": f"{REFUSAL}{SAID}<system-reminder>{NOISE}</system-reminder>",
                }
            ],
        ),
    ],
    "Codex": [
        codex({"id": "s", "cwd": "/app"}, "session_meta"),
        codex(
            {
                "type": "message",
                "role": "user",
                "content": [{"type": "input_text", "text": f"<environment_context>{NOISE}</environment_context>"}],
            }
        ),
        codex(
            {"type": "function_call", "name": "shell", "arguments": '{"command": ["bash", "-lc", "npm install zod"]}'}
        ),
        codex({"type": "function_call_output", "output": NOISE}),
        codex({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Installed."}]}),
        codex({"type": "message", "role": "user", "content": [{"type": "input_text", "text": SAID}]}),
        codex({"type": "user_message", "message": SAID}, "event_msg"),
    ],
    "OpenClaw": [
        {"type": "session", "id": "s"},
        claw(
            "assistant",
            [
                {"type": "text", "text": "Installed."},
                {"type": "toolCall", "name": "exec", "arguments": {"command": "npm install zod"}},
            ],
        ),
        claw("toolResult", NOISE),
        claw("user", NOISE, __openclaw={"senderIsOwner": False}),
        claw("user", NOISE, provenance={"kind": "inter_session"}),
        claw("user", f"[Sat 2026-03-14 09:30 UTC] {SAID}"),
    ],
    "messages": [
        {"role": "system", "content": NOISE},
        {
            "role": "assistant",
            "content": "Installed.",
            "tool_calls": [{"function": {"name": "bash", "arguments": '{"command": "npm install zod"}'}}],
        },
        {"role": "tool", "content": NOISE},
        {"role": "user", "content": SAID, "timestamp": WHEN},
    ],
    "ChatGPT": CHATGPT,
}


@pytest.mark.parametrize("layout", ["lines", "array"])
@pytest.mark.parametrize("name", FILES)
def test_each_format_is_known_by_its_content_and_gives_only_the_users_words(tmp_path, name, layout):
    text = json.dumps(FILES[name], indent=1) if layout == "array" else "\n".join(map(json.dumps, FILES[name]))
    (tmp_path / "file").write_text(text)
    [exchange] = reader.read(tmp_path / "file", reading := Reading(0))
    assert (reading.format, reading.problems, exchange.user, exchange.assistant, iso(exchange.time)) == (
        name,
        [],
        SAID,
        "Installed.",
        WHEN,
    )
    assert name == "ChatGPT" or [call.model_dump() for call in exchange.tools] == NPM["tools"]
    assert reading.skipped


KEYS = st.sampled_from(
    "type message payload role content mapping messages user text id timestamp parent name tool_calls cwd".split()
)
LEAVES = st.sampled_from(
    [
        "user",
        "assistant",
        "message",
        "session",
        "session_meta",
        "response_item",
        "tool_use",
        "\ud800",
        "",
        1,
        1e99,
        None,
        True,
    ]
)


@given(
    st.lists(
        st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=5)),
        max_size=4,
    ),
    st.binary(max_size=20),
    st.booleans(),
)
@settings(max_examples=examples(600))
def test_no_file_crashes_the_readers(tmp_path, entries, junk, as_array):
    text = json.dumps(entries) if as_array else "\n".join(map(json.dumps, entries))
    (tmp_path / "file").write_bytes(text.encode() + junk)
    assert all(exchange.model_dump_json() for exchange in reader.read(tmp_path / "file", Reading(0)))


@pytest.mark.slow
def test_a_folder_of_history_keeps_its_times_asks_before_spending_and_proposes_only_a_few(user, tmp_path, model_server):
    (folder := tmp_path / "logs").mkdir()
    with zipfile.ZipFile(folder / "export.zip", "w") as archive:
        archive.writestr("conversations.json", json.dumps(CHATGPT))
    (folder / "settings.json").write_text('{"theme": "dark"}')
    rules = [f"Never use {name}, I told you." for name in ("yarn", "pip", "wget", "sed", "vim", "sudo", "sudo")]
    (folder / "chat.json").write_text(
        json.dumps({"messages": [{"role": "user", "content": rule} for rule in rules]}, indent=2)
    )
    model_server.script = lambda asked: verdict()
    user.env["REFLECTION_GUARD_OPENAI_BASE_URL"] = f"{model_server.url}/v1"
    done = user.run("learn", folder)
    assert "--yes" in done.stderr and not model_server.requests
    assert "Skipped files in no format that we read: 1" in done.stdout
    assert len(user.json("proposals")) == 5 and "Proposal P1: Never use sudo (2x)" in done.stdout
    assert user.json("corrections")[-1]["time"] == WHEN
    user.run("learn", "--yes", user.file("more.json", FILES["messages"]))
    assert model_server.requests


@pytest.mark.slow
def test_an_interrupted_import_resumes_and_nothing_counts_twice(user, store):
    user.env["REFLECTION_GUARD_JUDGE"] = "local"
    file = user.file("many.jsonl", [DASHES if n % 10 == 0 else {"user": f"Next, task {n % 7}."} for n in range(500)])
    process = subprocess.Popen(user.command("learn", file), env=user.env, stdout=subprocess.DEVNULL)
    until(store.inbox.total)
    process.send_signal(signal.SIGKILL)
    process.wait()
    assert store.inbox.total() < 500
    user.run("learn", file)
    assert (store.inbox.total(), store.lessons.all()[0].count) == (500, 50)
