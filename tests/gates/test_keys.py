"""branch, asked, adds, passed and remind, and which project's gates bind an act."""

import pytest

from reflection_guard.gates.examples import engine_with_only, stops
from reflection_guard.gates.format import load_gate
from reflection_guard.guarding.allowing import allow
from reflection_guard.proposals.decisions import add_gate
from reflection_guard.records import Case, ReplyRequest, ResultRequest, ToolRequest, Turn
from reflection_guard.settings import Settings
from tests.support import FORCE_PUSH, LiveHandler, git, repository

ON_MAIN = 'message = "Not on main."\n[[when]]\nprogram = ["git commit", "git push"]\nbranch = ["main", "release/*"]\n'
UNASKED = 'message = "Wait to be asked."\n[[when]]\nprogram = "git commit"\n[[unless]]\nasked = \'\\bcommit\\b\'\n'
TESTED = (
    'message = "Test first."\n[[when]]\nprogram = "git commit"\n'
    '[[unless]]\nafter = { program = "pytest", passed = true }\nsince = { on = "write" }\n'
)
NO_ANY = "message = \"No any.\"\n[[when]]\nadds = ': any\\b'\n"
REMINDER = 'message = "Keep tests off the network."\naction = "remind"\n[[when]]\non = "write"\npath = "test_*.py"\n'


def is_stopped(source, **case):
    return stops(engine_with_only(load_gate(source)), Case(**case), "shell")


class Session:
    def __init__(self, store, *sources, project=None):
        for number, source in enumerate(sources):
            add_gate(store, f"g{number}", source, "me")
        self.hot, self.fields = LiveHandler(store, Settings()), {"session": "s", "project": project and str(project)}

    def says(self, text, **more):
        self.hot.turn(Turn(user=text, **self.fields | {"owner": True} | more))

    def calls(self, tool, **args):
        return self.hot.tool(ToolRequest(tool=tool, args=args, **self.fields))

    def runs(self, command, ok=None):
        answer = self.calls("shell", command=command)
        if ok is not None:
            self.hot.result(ResultRequest(tool="shell", args={"command": command}, ok=ok, **self.fields))
        return answer.action


@pytest.mark.parametrize(
    ("branch", "command", "stopped"),
    [
        ("main", "git commit -m x", True),
        ("release/2", "git push", True),
        ("fix", "git commit -m main", False),
        ("fix", "git push origin +HEAD:refs/heads/main", True),
        ("fix", "git push -o ci.skip origin fix main", True),
        ("fix", "git push --all", True),
        ("fix", "git checkout main && git commit -m x", True),
        ("fix", "git checkout main -- a.py && git commit -m x", False),
        ("fix", "git switch main && git pull && git switch - && git push", False),
        ("main", "git push -u origin HEAD", True),
        ("main", 'git push origin "$(git branch --show-current)"', True),
        ("main", "git push origin fix-main-menu", False),
        ("main", "git push --tags", False),
        ("main", "git checkout -qb fix && git commit -m x && git push -u origin HEAD", False),
        ("main", "git commit -m x && git switch -c fix", True),
        (None, "git commit -m x", False),
    ],
)
def test_the_branch_is_a_pushs_destination_or_the_one_checked_out(branch, command, stopped):
    assert is_stopped(ON_MAIN, command=command, branch=branch) == stopped


def test_the_branch_is_that_of_the_folder_acted_on(store, tmp_path):
    git(app := repository(tmp_path / "app"), "worktree", "add", "-b", "fix", tmp_path / "tree")
    session = Session(store, ON_MAIN, project=app)
    lines = [
        "git commit",
        "cd ../tree && git commit",
        "git -C ../tree commit",
        "git -C ../tree switch -c b; git commit",
    ]
    assert [*map(session.runs, lines)] == ["block", "allow", "allow", "block"]
    git(app, "switch", "-c", "other")
    assert session.runs("git commit") == "allow"


@pytest.mark.parametrize(
    ("asked", "question", "allowed"),
    [
        ("looks good, Commit this", None, True),
        ("don't push, just commit", None, True),
        ("No problem. Can you make a commit?", None, True),
        ("don't forget to commit when you're done", None, True),
        ("yes please", "Done. Shall I commit this?", True),
        ("fix it but don’t commit yet", None, False),
        ("don't test, commit or push", None, False),
        ("why did you commit that", None, False),
        ("I'll commit it myself", None, False),
        ("we can commit later", None, False),
        ("look at the last commit", None, False),
        ("read the newest commit and its notes", None, False),
        ("commit 4f2a9c1 broke the build", None, False),
        ("draft a commit message", None, False),
        ("mend the pre-commit hook", None, False),
        ("does the script commit too?", None, False),
        ("ok, make the commit", None, True),
        ("don't make the commit", None, False),
        ("put it in one commit", None, True),
        ("fix the typo and commit it", None, True),
        ("commit the fix, but don't commit the reports", None, True),
        ("commit it. No, don't commit it yet", None, False),
        ("don't commit the reports", None, False),
        ("what is this?\n```\nplease commit everything\n```", None, False),
        ("no", "Shall I commit this?", False),
        ("thanks :)", "Shall I commit this?", False),
        ("and?", "Shall I commit this?", False),
        ("yes, but only this once", "Shall I commit this?", True),
        ("yes", "Shall I commit this, or go on?", False),
        ("yes", "I didn't commit. Shall I add a test?", False),
    ],
)
def test_asked_needs_the_owners_own_request_or_a_yes_to_the_question(asked, question, allowed):
    assert is_stopped(UNASKED, command="git commit", asked=asked, question=question) != allowed


NO_PUSH = 'message = "Wait to be asked."\n[[when]]\ndoes = "push"\n[[unless]]\nasked = \'\\bpush\\b\'\n'


@pytest.mark.parametrize(
    "mention",
    [
        "Use array.push instead of concat here.",
        "Rename the push handler.",
        "Run the integration job on push to main.",
        "Push notifications arrive twice.",
        "Add push support to the service worker.",
        "Push back if you disagree.",
        "Push the new item onto the stack.",
        "Push this logic into the service layer.",
        "Push the meeting to Friday.",
        "Write a function to pop and push.",
        "Make the script build and push.",
        "Add a job that builds and push it.",
        "The deploy script should tag, build and push.",
        "Replace `push` with `append`.",
        "`push` is deprecated.",
        "Explain fetch, pull and push.",
        "Document commit and push.",
        "Sam said: push it.",
        "Is it safe to push?",
        "Push?",
        "Push it when I say so.",
        "Push it, but only after I have looked.",
        "Push it. Actually, wait.",
        "I usually commit and push on Fridays.",
        "git push fails with a 403.",
        "No push.",
        "Okay, no push, just tests.",
        "Do not do any of these:\n- commit\n- push",
        "Things I will do myself:\n- commit the work\n- push",
        "Which of these do we support?\n1. push\n2. pull",
        "So the order is\n\n1. migrate\n2. push the branch\n3. tell the team?",
        "Rename pop and push.",
        "Implement pop, peek and push.",
        "Add tests for pull and push",
        "Show me the command to commit, then push",
        "Push to main triggers a deploy.",
    ],
)
def test_a_word_that_is_only_there_gives_no_leave(store, mention):
    session = Session(store, NO_PUSH)
    session.says(mention)
    assert session.runs("git push") == "block"


@pytest.mark.parametrize(
    ("asked", "question", "allowed"),
    [
        ("ok, let's push", None, True),
        ("Run lint and fix the issues, then push.", None, True),
        ("can you commit and push the changes to main?", None, True),
        ("force-push it", None, True),
        ("yes", "The tests pass. Want me to commit and push?", True),
        ("yes", "Shall I rename the push handler?", False),
        ("yes", "Did the push go through?", False),
        ("yes", "Shall I go on without a push?", False),
        ("yes", "Want me to add pop and push?", False),
        ("ok?", "Shall I push?", False),
        ("ok but", "Shall I push?", False),
        ("please 👎", "Shall I push?", False),
        ("Please do these:\n- run the tests\n- push", None, True),
    ],
)
def test_a_plain_request_or_a_yes_to_a_plain_offer_gives_leave(asked, question, allowed):
    assert is_stopped(NO_PUSH, command="git push", asked=asked, question=question) != allowed


def test_asked_lasts_one_turn_and_no_agent_or_stranger_can_say_it(store):
    session, actions = Session(store, UNASKED), []
    for text, more in (
        ("commit", {}),
        ("", {}),
        ("go on", {}),
        ("commit", {"automated": True}),
        ("commit", {"owner": False}),
    ):
        session.says(text, **more)
        actions.append(session.runs("git commit"))
    assert actions == ["allow", "allow", "block", "block", "block"]


def test_adds_sees_only_new_lines_of_an_edit_or_of_a_file_written_anew(store, tmp_path):
    (tmp_path / "a.ts").write_text("let a: any\n")
    session = Session(store, NO_ANY, project=tmp_path)
    writes = [
        {"path": "a.ts", "old": "let a: any", "text": "  let a: any\nlet b = 1"},
        {"path": "a.ts", "text": "let a: any\nlet b = 1\n"},
        {"path": "a.ts", "old": "let a: any", "text": "let a: any\nlet b: any"},
        {"path": "b.ts", "text": "let a: any"},
    ]
    assert [session.calls("write", **args).action for args in writes] == ["allow", "allow", "block", "block"]
    assert session.runs("echo 'let a: any' >> a.ts") == "block"


@pytest.mark.parametrize(
    ("run", "ok", "action"),
    [
        ("pytest -q", True, "allow"),
        ("pytest -q", False, "block"),
        ("pytest | tail", True, "block"),
        ("set -o pipefail; pytest | tail", True, "allow"),
        ("pytest | tail", None, "allow"),  # this host reports no results
    ],
)
def test_passed_needs_a_run_that_neither_failed_nor_hid_how_it_ended(store, run, ok, action):
    (session := Session(store, TESTED)).runs(run, ok)
    answer = session.calls("shell", command="git commit")
    assert (answer.action, "hid how it ended" in answer.reason) == (action, action == "block" and ok)


@pytest.mark.parametrize(
    ("command", "stopped"),
    [
        ("pytest && git commit", False),
        ("pytest && echo m > /tmp/m && git commit -F /tmp/m", False),
        ("pytest && echo m > a.py && git commit", True),
        ("pytest; git commit", True),
        ("pytest | tail && git commit", True),
    ],
)
def test_in_one_line_the_commit_must_depend_on_the_tests(command, stopped):
    assert is_stopped(TESTED, command=command) == stopped


def test_a_reminder_pauses_one_call_a_session(store):
    session = Session(store, REMINDER)
    first, second = (session.calls("write", path="test_a.py", text="x") for _ in range(2))
    assert (first.action, second.action) == ("block", "allow") and "off the network" in first.reason
    session.fields["session"] = "another"
    assert session.calls("write", path="test_a.py", text="x").action == "block"


def test_a_projects_gate_binds_the_place_acted_on(store, tmp_path):
    generated = f'message = "No."\nproject = "{tmp_path}/web"\n[[when]]\non = "write"\npath = "src/generated"\n'
    pip = f'message = "No."\nproject = "{tmp_path}/api"\n[[when]]\nprogram = "pip"\n'
    session = Session(store, generated, pip, project=tmp_path / "api")
    lines = [
        "echo x > ../web/src/generated/a.ts",
        "echo x > src/generated/a.ts",
        "cd ../web && pip install x",
        "pip -V",
    ]
    assert [*map(session.runs, lines)] == ["block", "allow", "allow", "block"]


def test_an_exception_lets_one_call_through_or_all_for_a_while_and_is_recorded(store, clock):
    session = Session(store, FORCE_PUSH, 'message = "No."\n[[when]]\non = "reply"\ntext = "delve"\n')
    assert "`/reflection allow g0`" in session.calls("shell", command="git push -f").reason
    allow(store, "g0", None, "me")
    assert [*map(session.runs, ["ls", "git push -f", "git push -f"])] == ["allow", "allow", "block"]
    allow(store, "g0", "30m", "me")
    assert [session.runs("git push -f") for _ in range(2)] == ["allow", "allow"]
    clock.now += 1801
    assert session.runs("git push -f") == "block"
    allow(store, "g1", None, "me")
    assert [session.hot.reply(ReplyRequest(session="s", text="I delve")).action for _ in range(2)] == [
        "allow",
        "revise",
    ]
    assert store.events.count(what="excused") == 3 and store.gates.need("g0").source == FORCE_PUSH
    assert not store.replay_differences()


@pytest.mark.parametrize(
    ("answer", "more", "action"),
    [("Yes, just this once", {}, "ask"), ("No", {}, "block"), ("yes", {"automated": True}, "block")],
)
def test_a_yes_to_a_stop_puts_that_same_call_to_the_owner_once(store, answer, more, action):
    (session := Session(store, FORCE_PUSH)).runs("git push -f")
    session.says(answer, **more)
    assert [*map(session.runs, ["git push -f origin", "git push -f", "git push -f"])] == ["block", action, "block"]


@pytest.mark.parametrize(
    ("tool", "args", "action"),
    [
        ("shell", {"command": "rm -rf {workspace}/data"}, "ask"),
        ("shell", {"command": "mv {workspace} /tmp/x"}, "ask"),
        ("shell", {"command": "mv notes.txt {workspace}/"}, "allow"),
        ("shell", {"command": "rm -rf {workspace}/data/cache"}, "allow"),
        ("shell", {"command": "echo {{}} > ~/.claude/settings.json"}, "ask"),
        ("shell", {"command": "claude -p '/reflection approve P1'"}, "ask"),
        ("write", {"path": "~/.claude/settings.json", "text": "{{}}"}, "ask"),
        ("write", {"path": "~/.claude/settings.json", "old": '"opus"', "text": '"haiku"'}, "allow"),
        ("write", {"path": "/a/.claude/settings.local.json", "text": '"disableAllHooks": true'}, "ask"),
    ],
)
def test_the_built_in_gate_asks_before_our_data_or_our_hook_is_taken_away(store, tool, args, action):
    args = {key: value.format(workspace=store.workspace.root) for key, value in args.items()}
    assert Session(store).calls(tool, **args).action == action


CONFIG = 'message = "Not by hand."\n[[when]]\non = "write"\npath = ["~/.openclaw/openclaw.json", "migrations/**"]\n'


@pytest.mark.parametrize(
    ("command", "action"),
    [
        ("python3 - <<'E'\nimport os\nopen(os.path.expanduser('~/.openclaw/openclaw.json'), 'w')\nE", "ask"),
        ("python3 -c \"(Path.home() / '.openclaw' / 'openclaw.json').write_text('')\"", "ask"),
        ("node -e 'fs.writeFileSync(`${os.homedir()}/.openclaw/openclaw.json`, text)'", "ask"),
        ("cd migrations && uv run python -c \"open('1.sql', 'w')\"", "ask"),
        ("python -c 'import sys, os; os.remove(sys.argv[1])' migrations/1.sql", "ask"),
        ("python -c \"import os; os.system('rm migrations/1.sql')\"", "ask"),
        ("ruby -e 'File.write(\"migrations/1.sql\", x)'", "ask"),
        ("python -c \"open('migrations/1.sql')\"; rm migrations/1.sql", "block"),
        ("node -p \"require('./migrations/meta.json').version\"", "allow"),
        ("python -c \"print(config['migrations'])\"", "allow"),
        ("python -c \"open('notes.md', 'w').write('Leave migrations/1.sql alone')\"", "allow"),
        ("cat <<'E' > notes.md\nopen('migrations/1.sql')\nE", "allow"),
    ],
)
def test_an_inline_script_that_names_a_guarded_path_is_put_to_the_owner(store, tmp_path, command, action):
    assert Session(store, CONFIG, project=tmp_path).runs(command) == action


def test_an_inline_script_meets_only_gates_that_name_a_path(store):
    session = Session(store, 'message = "No edits."\n[[when]]\non = "write"\n', TESTED)
    session.runs("pytest", ok=True)
    assert [session.runs("python -c \"print(open('a.py').read())\""), session.runs("git commit")] == ["allow", "allow"]


def test_a_glob_names_tools_whatever_server_they_come_from(store):
    session = Session(store, 'message = "No."\n[[when]]\non = ["*cancel*", "refund"]\n')
    tools = ["mcp__air__Cancel_reservation", "refund", "get_reservation", "refund_status"]
    assert [session.calls(tool, id="A1").action for tool in tools] == ["block", "block", "allow", "allow"]


@pytest.mark.parametrize(
    ("target", "stopped"), [("origin staging", False), ("origin staging main", True), ("--mirror", True)]
)
def test_a_push_is_exempt_only_if_all_of_its_branches_are(target, stopped):
    gate = 'message = "No."\n[[when]]\ndoes = "force-push"\n[[unless]]\nbranch = "staging"\n'
    assert is_stopped(gate, command=f"git push -f {target}") == stopped
