import io
import json
import zipfile

import pytest
import zstandard

from reflection_guard.hosts.claude_code import transcripts as claude_code
from reflection_guard.hosts.conversation import Conversation, Reading
from reflection_guard.learning.history import reader
from tests.learning.history.test_history import CHATGPT, FILES, NOISE, REFUSAL, SAID, WHEN, claude, codex

WORKING = claude("assistant", "Working.")


def lines(entries):
    return "\n".join(map(json.dumps, entries))


@pytest.fixture
def read(tmp_path):
    def read(*entries, data=None):
        (tmp_path / "file").write_bytes(data or lines(entries).encode())
        exchanges = list(reader.read(tmp_path / "file", reading := Reading(0)))
        assert not reading.problems
        return exchanges

    return read


def queue(operation, content=None):
    return {"type": "queue-operation", "operation": operation, "timestamp": WHEN, "sessionId": "s", "content": content}


def attached(prompt, **more):
    return {"type": "attachment", "uuid": "q", "attachment": {"type": "queued_command", "prompt": prompt} | more}


def typed(text, second=30):
    message = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}
    return codex(message) | {"timestamp": f"2026-03-14T09:30:{second:02}Z"}


@pytest.mark.parametrize(
    "prompt",
    [
        f"Implement the following plan:\n\n{NOISE}",
        f'<cross-session-message from="x">{NOISE}</cross-session-message>\n\n{NOISE}',
        f"Another Claude session sent a message:\n<teammate-message>x</teammate-message>\n{NOISE}",
        "<task-notification>done</task-notification>\nRead the output file to retrieve the result: /tmp/a",
        f"<system_instruction>{NOISE}</system_instruction>",
    ],
)
def test_a_prompt_that_no_person_typed_is_known_by_its_text(read, prompt):
    assert not claude_code.owners_words(prompt) and not read(claude("user", prompt))


def test_an_entry_from_another_origin_teaches_nothing(read):
    assert not read(claude("user", NOISE, origin={"kind": "peer"}))


@pytest.mark.parametrize(
    ("entries", "times"),
    [
        ([attached(SAID)], 1),
        ([queue("enqueue", SAID)], 1),
        ([queue("enqueue", '{"task_id":"a"}'), queue("enqueue", SAID), queue("remove"), queue("remove")], 1),
        ([queue("enqueue", SAID), queue("remove", SAID), attached(SAID)], 1),
        ([queue("enqueue", SAID), queue("dequeue"), claude("user", SAID)], 1),
        ([queue("enqueue", SAID), WORKING, claude("user", SAID)], 1),
        ([queue("enqueue", SAID), queue("popAll", SAID)], 0),
        ([queue("enqueue", SAID), queue("remove"), attached(SAID, origin={"kind": "peer"})], 0),
    ],
)
def test_a_message_typed_mid_turn_counts_once(read, entries, times):
    assert [exchange.user for exchange in read(WORKING, *entries, WORKING)] == [SAID] * times


def test_an_exchange_has_the_owners_message_before_without_pastes_or_secrets(read):
    first, second = read(claude("user", f"<log>{NOISE}</log>password=hunter22 {'go ' * 900}"), claude("user", SAID))
    assert not first.asked and second.asked.startswith("password=[REDACTED] go") and len(second.asked) <= 1010


def test_a_wrapped_message_keeps_the_id_that_the_first_release_gave_it(read):
    [exchange] = read(claude("user", "<system_instruction>Be good.</system_instruction>\nUse pnpm."))
    assert (exchange.user, exchange.id) == ("Use pnpm.", "file:log:c8cef24700998525a94f874a24ae")


def test_only_a_reason_for_refusing_is_unheard():
    refused = {"type": "tool_result", "tool_use_id": "t1", "is_error": True, "content": REFUSAL + SAID}
    entries = [
        claude("user", NOISE),
        attached(NOISE),
        claude("user", [refused | {"is_error": False}]),
        claude("user", [refused], isSidechain=True),
        claude("user", [refused]),
    ]
    assert claude_code.unheard(entries) == [SAID]


@pytest.mark.parametrize(("source", "heard"), [("cli", [SAID]), ({"subagent": {}}, [])])
def test_a_codex_fork_does_not_repeat_its_parent(read, source, heard):
    child = codex({"id": "child", "forked_from_id": "s", "source": source}, "session_meta")
    exchanges = read(child, codex({"id": "s", "source": "cli"}, "session_meta"), typed(NOISE, 0), typed(SAID))
    assert [exchange.user for exchange in exchanges] == heard


def test_codexs_selection_and_hook_prompts_are_left_out_and_code_mode_shows_its_commands(read):
    code = r"""await tools.exec_command({cmd: "echo \"a\""}); await tools.exec_command({"cmd": 'npm i'})"""
    [exchange] = read(
        typed(f'<hook_prompt id="1">{NOISE}</hook_prompt>'),
        codex({"type": "custom_tool_call", "name": "exec", "input": code}),
        typed(f"# Context from my IDE setup:\n{NOISE}\n## My request:\n{SAID}"),
    )
    assert (exchange.user, [call.args["command"] for call in exchange.tools]) == (SAID, ['echo "a"', "npm i"])


def test_a_compressed_log_and_a_zip_of_zips_read_like_plain_ones(read):
    assert read(data=zstandard.compress(lines(FILES["Codex"]).encode())) == read(*FILES["Codex"]) != []
    data = json.dumps(CHATGPT).encode()
    for name in ("conversations-000.json", "User Online Activity/Conversations__1.zip"):
        with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(name, data)
        data = packed.getvalue()
    assert read(data=data) == read(*CHATGPT) != []


@pytest.mark.parametrize(("mark", "offset", "value"), [(b"PK\1\2", 8, 1), (b"PK\1\2", 10, 9), (b"PK\3\4", 48, 255)])
def test_a_locked_oddly_packed_or_damaged_archive_is_named_and_the_rest_is_learnt(user, mark, offset, value):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("conversations.json", json.dumps(CHATGPT))
    data = bytearray(packed.getvalue())
    data[data.index(mark) + offset] = value
    (user.folder / "export.zip").write_bytes(data)
    done = user.run("learn", user.folder / "export.zip", user.file("log.jsonl", FILES["Codex"]), ok=False)
    assert "export.zip: the archive can't be unpacked" in done.stderr and "Read 1 exchange" in done.stdout


def test_a_folders_links_are_followed_once_and_tool_results_are_passed_over(tmp_path):
    (project := tmp_path / "elsewhere").joinpath("tool-results").mkdir(parents=True)
    for name in ("a.jsonl.zst", "tool-results/issues.json"):
        (project / name).write_text("{}")
    (top := tmp_path / "projects").mkdir()
    for link, target in ((top / "one", project), (top / "two", project), (project / "loop", top)):
        link.symlink_to(target)
    assert list(reader.files_in([top])) == [(top / "one/a.jsonl.zst", False)]


@pytest.mark.parametrize(("prompt", "exchanges"), [("Read HEARTBEAT.md. Never repeat old tasks.", 0), ("No emoji.", 1)])
def test_a_heartbeat_behind_a_plugins_memories_is_not_the_owners(user, prompt, exchanges):
    text = f"<relevant-memories>\n- likes tea\n</relevant-memories>\n\n[Mon 2026-03-02 09:00 UTC] {prompt}"
    messages = [{"role": "assistant", "content": "Done."}, {"role": "user", "content": text}]
    log = [{"type": "session", "id": "s"}, *({"type": "message", "message": message} for message in messages)]
    assert user.json("learn", user.file("session.jsonl", log))["exchanges"] == exchanges


def test_claude_codes_own_filler_is_not_the_assistants_reply(read):
    [exchange] = read(WORKING, claude("assistant", "No response requested."), claude("user", SAID))
    assert exchange.assistant == "Working."


def test_a_local_command_asks_nothing_of_the_assistant():
    commands = []

    class Listening(Conversation):
        def command(self, text):
            commands.append(text)

    talk = Listening(Reading(0))
    for entry in (
        claude("user", "<local-command-caveat>Caveat: …</local-command-caveat>", isMeta=True),
        claude("user", "<command-name>/context</command-name>"),
        claude("user", "<command-message>ship</command-message><command-name>/ship</command-name>"),
    ):
        claude_code.read(entry, talk)
    assert commands == ["/ship"]
