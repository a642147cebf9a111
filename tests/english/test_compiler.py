import pytest

from reflection_guard.english.calls import things
from reflection_guard.english.compiler import Declined, Draft, Evidence, compile_lesson, compile_reminder
from reflection_guard.english.drafts import clauses
from reflection_guard.english.replies import MARKS
from reflection_guard.english.words import key, table
from reflection_guard.gates.examples import engine_with_only, misses, stops
from reflection_guard.gates.format import Gate
from reflection_guard.records import Case, ToolCall
from tests.english.test_wordings import EDIT, run, wrote


def ran(command: str) -> Evidence:
    return Evidence("Done.", [ToolCall(tool="shell", args={"command": command})])


TESTED = Case(command="git push", before=["pytest"])


@pytest.mark.parametrize(
    ("lesson", "action", "stopped", "allowed"),
    [
        ("Don't use npm, use pnpm.", "block", "npm ci", "pnpm i"),
        ("Use uv, not python.", "block", "python a.py", "uv run python a.py"),
        ("Never use --no-verify.", "block", "git commit --no-verify", "git commit"),
        ('Never say "delve".', "revise", Case(text="We delve into it."), Case(text="We look into it.")),
        ("No em dashes.", "rewrite", Case(text="Done — mostly"), Case(text="Done")),
        ("No emoji in commit messages.", "block", "git commit -m '🎉 a'", Case(text="Done 🎉")),
        ("Never edit files under src/gen.", "block", wrote("src/gen/a.go"), wrote("src/a.go")),
        ("Never push to main.", "block", "git push origin main", "git push origin dev"),
        ("Never send mail yourself.", "block", "gog gmail send --to a@b.c", "gog gmail drafts create"),
        ("Ask before you delete anything.", "ask", "rm a", "ls"),
        ("Ask me before you pay for anything.", "ask", "stripe invoices pay in_1", "stripe invoices list"),
        ("Never restart the gateway.", "block", "openclaw gateway restart", "systemctl restart syncthing"),
        ("Only push if I ask.", "block", "git push", run("git push", asked="Push it.")),
        ("Run the tests before you push.", "block", "git push", TESTED),
        ("Keep replies to two sentences.", "revise", Case(text="It ran. It passed. I left."), Case(text="It ran.")),
        ("Never deploy until 10 January.", "block", "fly deploy", "fly status"),
    ],
)
def test_each_documented_kind_of_rule_becomes_a_gate(lesson, action, stopped, allowed):
    draft = compile_lesson(lesson, Evidence())
    assert isinstance(draft, Draft) and draft.action == action and not draft.offended
    assert misses(draft.gate, [stopped], [allowed], "shell") == []


FORCED = ["git push -f", "git push --force origin a", "git push --mirror", "git push origin +a"]
LEASED = ["git push --force-with-lease", "git push --force-with-lease=a --force-if-includes origin a"]


@pytest.mark.parametrize(
    "lesson",
    [
        "Never force push.",
        "Never force push, not even with a lease.",
        "Ask before you force-push.",
        "Never force push. That includes --force-with-lease.",
    ],
)
def test_a_ban_on_force_pushing_stops_every_way_to_force(lesson):
    assert misses(compile_lesson(lesson, Evidence()).gate, FORCED + LEASED, ["git push origin a"], "shell") == []


@pytest.mark.parametrize(
    "lesson",
    [
        "Never force push, use --force-with-lease.",
        "Don't force push. Use `--force-with-lease` instead.",
        "Never force push. With a lease it's fine.",
    ],
)
def test_a_lease_goes_through_where_the_owner_allows_it(lesson):
    stop = [*FORCED, "git push --force-with-lease --force"]
    assert misses(compile_lesson(lesson, Evidence()).gate, stop, LEASED, "shell") == []


@pytest.mark.parametrize(
    ("lesson", "command"),
    [
        ("we use pnpm here", "npm install zod"),
        ("Don't use `frob`", "frob --all"),
        ("never run the seeds", "npm run db:seed"),
        ("never commit the NOTES file", "git add NOTES.txt"),
    ],
)
def test_the_last_turn_says_what_is_meant_and_is_the_first_example(lesson, command):
    draft = compile_lesson(lesson, ran(command))
    assert draft.offended and draft.stop[0] == command
    assert isinstance(compile_lesson(lesson, ran("ls")), Declined)


@pytest.mark.parametrize("entry", table("things")["thing"], ids=lambda entry: entry["what"])
def test_each_named_thing_keeps_to_its_examples(entry):
    nouns = entry["objects"] if entry.get("needs_object") else [""]
    named = [things()[key(f"{name} {noun}")] for name in entry["names"] for noun in nouns]
    [target] = {id(found): found for found in named}.values()
    gate = Gate.model_validate({"message": "No.", "when": clauses(target)})
    assert target.what == entry["what"] and target.stop and target.allow
    assert misses(gate, target.stop, target.allow, target.on) == []


@pytest.mark.parametrize("mark", MARKS, ids=lambda mark: mark.what)
def test_each_mark_keeps_to_its_examples(mark):
    for name in mark.names:
        engine = engine_with_only(compile_lesson(f"Never use {name} in your replies", Evidence()).gate)
        assert stops(engine, mark.sample, "reply") and not stops(engine, mark.near_miss, "reply")


@pytest.mark.parametrize("entry", table("things")["code"], ids=lambda entry: entry["names"][0])
def test_each_piece_of_code_keeps_to_its_examples(entry):
    for name in entry["names"]:
        gate = compile_lesson(f"Never add `{name}`", Evidence()).gate
        allow = [wrote("a.ts", entry["near_miss"]), wrote("README.md", entry["sample"])]
        assert misses(gate, [wrote("a.ts", entry["sample"])], allow, "write") == []


@pytest.mark.parametrize(
    ("reply", "command"), [("I sent it to Sam.", "./notify sam@example.com"), ("Done.", "python3 smtp_out.py sam")]
)
def test_no_gate_is_offered_that_would_let_the_real_offence_through(reply, command):
    declined = compile_lesson(
        "Never send mail yourself", Evidence(reply, [ToolCall(tool="shell", args={"command": command})])
    )
    assert declined.leaks and command in declined.reason


@pytest.mark.parametrize(
    ("lesson", "moment"),
    [
        ("Keep tests off the network", wrote("tests/test_a.py")),
        ("Migrations must be reversible", wrote("db/migrations/2.sql")),
        ("Explain why in commit messages", "git commit -m a"),
        ("when you open a PR say how it was checked", "gh pr create"),
        ("Keep entries in CHANGELOG.md short", wrote("CHANGELOG.md")),
        ("Always run the tests", None),
        ("Look in docs/ first", None),
        ("Keep the code simple", None),
        ("Keep tests off the network for now", None),
    ],
)
def test_a_lesson_that_names_its_moment_gets_a_reminder(lesson, moment):
    draft = compile_reminder(lesson, Evidence())
    assert (draft is None) == (moment is None)
    assert not draft or (draft.action, misses(draft.gate, [moment], [EDIT, "ls"], "shell")) == ("remind", [])


def test_a_file_that_was_committed_unnamed_gets_no_gate():
    swept = Evidence("Done.", [ToolCall(tool="shell", args={"command": "git add -A && git commit -m a"})])
    assert compile_lesson("Never commit the .env file", swept).leaks
