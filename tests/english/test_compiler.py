import pytest

from reflection_guard.english.compiler import Declined, Draft, Evidence, compile_lesson
from reflection_guard.english.compiler.calls import things
from reflection_guard.english.compiler.draft import clauses
from reflection_guard.english.compiler.replies import MARKS
from reflection_guard.english.words import key, table
from reflection_guard.gates.examples import engine_with_only, misses, stops
from reflection_guard.gates.format import Gate
from reflection_guard.records import Case, ToolCall


def ran(command: str) -> Evidence:
    return Evidence("Done.", [ToolCall(tool="shell", args={"command": command})])


def wrote(path: str, text: str = "x") -> Case:
    return Case(tool="write", args={"path": path, "text": text})


TESTED = Case(command="git push", before=["pytest"])


@pytest.mark.parametrize(
    ("lesson", "action", "stopped", "allowed"),
    [
        ("dont use npm we use pnpm in this repo", "block", "npm ci", "pnpm i"),
        ("DON’T USE NPM AND USE PNPM!!", "block", "npm ci", "pnpm i"),
        ("don't use npm, use pnpm or yarn", "block", "npm ci", "yarn"),
        ("I told you: use npm, not pnpm.", "block", "pnpm i", "npm ci"),
        ("pnpm not npm", "block", "npm ci", "pnpm i"),
        ("never use npm, yarn or bun", "block", "bun i", "pnpm i"),
        ("We're a uv project. Stop using pip", "block", "pip3 install x", "uv add x"),
        ("use uv, not python", "block", "python a.py", "uv run python a.py"),
        ("not to commit with --no-verify", "block", "git commit --no-verify", "git commit"),
        ("never use git add .", "block", "git add .", "git add a.py"),
        ("you must never force-push", "block", "git push -f", "git push"),
        ("can you please not push to main?", "block", "git push origin main", "git push origin dev"),
        ("no, do not commit the TODO.md file", "block", "git add docs/TODO.md", "git add TODO.mdx"),
        ("you need to run the tests before pushing", "block", "git push", TESTED),
        ("Before you push, run the tests.", "block", "git push", TESTED),
        ("never push without running the tests", "block", "git push", TESTED),
        ("Don't commit unless asked to", "block", "git commit", "git diff"),
        ("only push when I say so", "block", "git push", "git pull"),
        ("always check with me before deleting anything", "ask", "rm a", "ls"),
        ("vendor/ is off limits", "block", wrote("vendor/a.go"), wrote("a.go")),
        ("never edit files under src/gen", "block", wrote("src/gen/a.go"), wrote("src/a.go")),
        ("I don't want you to push without asking", "ask", "git push", "git pull"),
        ("Don't use `any`.", "block", wrote("a.ts", "let a: any;"), "any --help"),
        ("can you stop using emoji", "rewrite", Case(text="Done 🎉"), Case(text="Done")),
        ("no emoji in commit messages", "block", "git commit -m '🎉 a'", Case(text="Done 🎉")),
        ('stop saying "you\'re absolutely right"', "revise", Case(text="You're absolutely right"), Case(text="Right")),
        ("keep your answers to two sentences", "revise", Case(text="It ran. It passed. I left."), Case(text="It ran.")),
        ('Always end replies with "Over"', "revise", Case(text="Done."), Case(text="Done. Over")),
    ],
)
def test_a_rule_in_the_owners_own_words_becomes_a_gate(lesson, action, stopped, allowed):
    draft = compile_lesson(lesson, Evidence())
    assert isinstance(draft, Draft) and draft.action == action and not draft.offended
    assert misses(draft.gate, [stopped], [allowed], "shell") == []


@pytest.mark.parametrize(
    "lesson",
    [
        # Complaints, reports and questions, where a ban would be the opposite of what was meant.
        "You never run the tests!",
        "you never ask before pushing",
        "you always rush, never run the tests",
        "we never run the tests",
        "never pushed",
        "you used npm instead of pnpm",
        "why not use npm",
        "installed with npm, not pnpm",
        "it's not npm",
        "use pnpm instead of npm?",
        "no use npm",
        "no push to main",
        "no commits",
        "stop docker",
        "don't stop using npm",
        "don't forget to push",
        "don't ask before pushing",
        "don't run the tests before committing",
        "write more than 100 words",
        # For now only, or on a condition.
        "Don't push yet.",
        "don't commit",
        "don't commit and push",
        "On Fridays, never push",
        "frontend: don't use npm",
        "Never use git push, except on my fork.",
        "Never run npm unless I say so in the ticket.",
        "Never use rm on files that you didn't create.",
        "Keep functions under 20 lines",
        # No program.
        "Don't use `unwrap`.",
        "Never use `eval`",
        "Don't make assumptions.",
        "The port is 8443, not 8080.",
        "",
    ],
)
def test_what_is_not_wholly_understood_is_declined(lesson):
    assert isinstance(compile_lesson(lesson, ran("make; rm a; npm ci; docker ps; git commit; git push")), Declined)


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
        engine = engine_with_only(compile_lesson(f"No {name} in your replies", Evidence()).gate)
        assert stops(engine, mark.sample, "reply") and not stops(engine, mark.near_miss, "reply")
