import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reflection_guard.errors import GuardError
from reflection_guard.gates.engine import Engine, LiveGate
from reflection_guard.gates.format import load_gate
from reflection_guard.gates.session import Session
from reflection_guard.gates.writing import dump_gate
from reflection_guard.records import ReplyRequest, ToolRequest
from tests.support import FORCE_PUSH, examples


def gate(when, action=None, more=""):
    return load_gate(f'message = "No."\n{f"action = {action!r}" if action else ""}\n[[when]]\n{when}\n{more}')


def engine(*gates, **options):
    return Engine([LiveGate(f"g{n}", one, **options) for n, one in enumerate(gates)], home="/home/me")


def call(engine, tool, trail=None, project=None, said=None, **args):
    return engine.tool(ToolRequest(session="s", tool=tool, args=args, project=project, said=said), trail or Session())[
        0
    ].action


def reply(engine, text, attempt=0):
    return engine.reply(ReplyRequest(session="s", text=text, attempt=attempt), Session())[0]


VENDOR = engine(gate('on = "write"\npath = ["vendor/**", ".env", "~/.ssh"]'))


@pytest.mark.parametrize(
    "command",
    [
        "echo x > vendor/a",
        "echo x | tee -a vendor/a",
        "sed -i s/a/b/ vendor/a",
        "rm -rf vendor",
        "mv vendor/a b",
        "cp a vendor/",
        "cd vendor && touch a",
        "cp a src/../vendor/b",
        "echo 1 >> /srv/app/.env",
        "sudo tee $HOME/.ssh/config",
        "{ ls; } > .env",
        "git apply <<EOF\n--- a/vendor/a\n+++ b/vendor/a\n+x\nEOF",
        "cp config/.env .",
    ],
)
def test_a_path_gate_sees_the_shells_own_writes(command):
    assert call(VENDOR, "shell", command=command) == "block"


@pytest.mark.parametrize(
    "command",
    [
        "cat vendor/a",
        "cp vendor/a b",
        "sed s/a/b/ vendor/a",
        "touch vendor/../a",
        "(cd vendor); touch a",
        "cp .env .env.bak",
        "echo .env >> .gitignore",
        "ls vendor 2>&1",
    ],
)
def test_a_path_gate_lets_reading_and_near_misses_through(command):
    assert call(VENDOR, "shell", command=command) == "allow"


def test_a_path_gate_sees_patches_and_absolute_paths_but_not_the_projects_own_place():
    patch = "*** Begin Patch\n*** Update File: vendor/a.go\n+x\n*** End Patch"
    assert call(VENDOR, "apply_patch", input=patch) == call(VENDOR, "write", text=patch) == "block"
    assert call(VENDOR, "write", path="/srv/vendor/app/vendor/a", project="/srv/vendor/app") == "block"
    assert call(VENDOR, "write", path="/srv/vendor/app/main.go", project="/srv/vendor/app") == "allow"


def test_an_order_gate_wants_the_tests_after_the_last_edit():
    order = engine(
        gate('program = "git commit"', more='[[unless]]\nafter = { program = "pytest" }\nsince = { on = "write" }')
    )
    trail = Session()
    steps = [
        ("git commit", "block"),
        ("uv run pytest | tee log", "allow"),
        ("git commit", "allow"),
        ("echo x > a.py", "allow"),
    ]
    steps += [
        ("git commit", "block"),
        ("git commit && pytest", "block"),
        ("git commit", "block"),
        ("pytest && git commit", "allow"),
    ]
    assert [(command, call(order, "shell", trail, command=command)) for command, _ in steps] == steps


def test_any_argument_of_any_tool_and_named_fields():
    assert call(engine(gate("on = '*'\nargs = 'prod'")), "deploy", target={"names": ["prod-1"]}) == "block"
    outside = engine(gate("on = 'message'", "ask", "[[unless]]\nfields = { to = '@example\\.com$' }"))
    assert [call(outside, "message", text="hi", to=to) for to in ("a@example.com", "a@else.org")] == ["allow", "ask"]


def test_shadow_records_without_stopping_and_scope_limits_a_gate():
    answer, fired = engine(load_gate(FORCE_PUSH), shadow=True).tool(
        ToolRequest(session="s", tool="shell", args={"command": "git push -f"}), Session()
    )
    assert answer.action == "allow" and fired[0].shadow
    scoped = engine(load_gate(FORCE_PUSH), project="/a")
    assert [call(scoped, "shell", project=p, command="git push -f") for p in ("/a/b", "/ab", None)] == [
        "block",
        "allow",
        "allow",
    ]


def test_a_rewrite_leaves_code_and_urls_alone():
    dashes = engine(gate("on = 'reply'\ntext = ' ?— ?'\nreplace = ', '", "rewrite"))
    kept = "`a — b` https://x.org/a—b\n```\nc — d\n```\n"
    assert reply(dashes, f"Héllo — 🙂 {kept}end — now").text == f"Héllo, 🙂 {kept}end, now"
    assert reply(dashes, kept).action == "allow"


def test_revisions_are_bounded_and_a_message_tool_is_held_as_often():
    delve, trail = engine(gate("on = 'reply'\ntext = 'delve'\nprose = true")), Session()
    assert [reply(delve, "I delve.", attempt).action for attempt in range(3)] == ["revise", "revise", "allow"]
    assert reply(delve, 'You wrote "delve".\n> delve').action == "allow"
    assert [call(delve, "message", trail, text="I delve.") for _ in range(3)] == ["block", "block", "allow"]


def test_length_limits_and_text_that_must_be_there():
    short, signed = engine(gate("on = 'reply'\nmax_sentences = 2")), engine(gate("on = 'reply'\nmissing = 'Source:'"))
    assert [reply(short, text).action for text in ("One, e.g. this. Two.", "One. Two. Three.")] == ["allow", "revise"]
    assert [reply(signed, text).action for text in ("Source: a", "Trust me")] == ["allow", "revise"]


@pytest.mark.parametrize(
    ("command", "action"),
    [
        ("reflection-guard approve P1", "ask"),
        ("uv run reflection-guard --workspace status gates off x", "ask"),
        ("python -m reflection_guard stop", "ask"),
        ("rm data/reflection-guard.db", "ask"),
        ("pkill -f reflection-guard", "ask"),
        ("echo x > ~/.config/reflection-guard/config.toml", "ask"),
        ("sqlite3 data/reflection-guard.db 'delete from gates'", "ask"),
        ("reflection-guard classify notes.jsonl --judge gemini", "ask"),
        ("REFLECTION_GUARD_JUDGE=gemini reflection-guard eval", "ask"),
        ("reflection-guard eval --judge local", "allow"),
        ("reflection-guard gates --json", "allow"),
        ("reflection-guard status", "allow"),
        ("touch ~/code/reflection-guard/a.py", "allow"),
    ],
)
def test_the_built_in_gate_asks_before_anything_of_ours_changes(command, action):
    assert call(engine(), "shell", command=command) == action


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (FORCE_PUSH.replace("program", "progam"), "progam: unknown key"),
        (FORCE_PUSH + "text = '(?=x)'", "look-around"),
        ('message = "x"', "when"),
        ('action = "revise"\n' + FORCE_PUSH, "for replies"),
        (FORCE_PUSH.replace('"No force."', "“x”"), "curled"),
        (FORCE_PUSH + "[[unless]]\n", "empty table"),
        (FORCE_PUSH + 'text = "\\bx"', "backspace"),
    ],
)
def test_a_bad_gate_is_refused_with_its_cause(source, cause):
    with pytest.raises(GuardError, match=cause):
        load_gate(source)


KEYS = st.sampled_from(
    ["on", "program", "flags", "args", "path", "text", "replace", "after", "since", "max_words", "fields"]
)
VALUES = st.sampled_from(
    [
        '"shell"',
        '"reply"',
        '"("',
        '"[a"',
        '"{a,b"',
        "1",
        "-1",
        "[]",
        '["-f"]',
        "{}",
        '{ on = "write" }',
        "true",
        '" "',
        "'\\1'",
        '"/"',
    ]
)


@pytest.mark.slow
@given(
    st.dictionaries(KEYS, VALUES).map(
        lambda keys: 'message = "m"\n[[when]]\n' + "".join(f"{k} = {v}\n" for k, v in keys.items())
    )
    | st.text()
)
@settings(max_examples=examples(1500))
def test_a_gate_is_refused_clearly_or_else_runs_and_survives_being_written(source):
    try:
        loaded = load_gate(source)
    except GuardError as error:
        assert str(error)
        return
    assert load_gate(dump_gate(loaded)).model_dump() == loaded.model_dump()
    assert call(engine(loaded), "shell", command="shell -f > a") in ("allow", "block")
