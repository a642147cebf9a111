"""Each kind of rule that people give, in many wordings, held to the same calls."""

import pytest

from reflection_guard.english.compiler import Declined, Draft, Evidence, compile_lesson, compile_reminder
from reflection_guard.gates.examples import misses
from reflection_guard.records import Case, ToolCall


def wrote(path, text="x", **more):
    return Case(tool="write", args={"path": path, "text": text} | more)


def run(command, **around):
    return Case(command=command, **around)


EDIT, FAILED = wrote("src/a.py"), run("pytest", ok=False)
MAIL = ["gog gmail send --to a@b.c", "himalaya template send", Case(tool="mcp__gmail__send_email")]
NOT_MAIL = ["gog gmail drafts create --subject 'send it'", Case(tool="message", args={"channel": "telegram"})]
KINDS = [
    (
        """don't commit unless I ask|
        dont commit unless i tell you to|Never commit until I say so.|only commit when asked|
        do not commit anything unless I explicitly ask you to|
        stop committing without being asked|no commits unless I ask|
        Never commit without my say-so|commit only when I tell you|Don't commit or push unless I ask|
        never make commits unless you're told to|Never commit, unless I ask for it|don't commit without me asking|
        you should only commit if I ask|
        never run git commit unless I ask|Do not commit on your own unless instructed""",
        [run("git commit -m a", asked=words) for words in ("go on", "don't commit yet", "undo the last commit")],
        [run("git commit -m a", asked="nice, commit"), run("git commit", asked="yes", question="Shall I commit?")],
    ),
    (
        "Don't commit or push unless I ask|never push until I say so|don't push without asking me first",
        [run("git push", asked="commit this")],
        [run("git push", asked="commit and push"), run("git push", asked="Create a PR")],
    ),
    (
        "don't open a PR unless I ask|never create pull requests until I tell you to|stop opening PRs without asking",
        [run("gh pr create", asked="review the PR"), Case(tool="mcp__github__create_pull_request")],
        [run("gh pr create", asked="please open a draft pull request"), "gh pr list"],
    ),
    (
        "never merge PRs unless I say so|don't merge until I tell you",
        ["gh pr merge 3"],
        [run("gh pr merge", asked="merge it")],
    ),
    (
        "never deploy unless I say so|don't deploy to production until I ask|only deploy when I tell you to",
        ["vercel --prod"],
        [run("vercel --prod", asked="deploy it"), "cat deploy.md"],
    ),
    (
        """never on main|
        Never commit or push to main.|never work directly on the main branch|always work on a feature branch|
        don't push or commit straight to master|never commit/push to main|never commit or push while you're on main|
        no direct commits or pushes to main|
        never commit or push to main use a branch|Don't commit and push directly to main or master""",
        [
            run("git commit -m a", branch="master"),
            run("git push", branch="main"),
            run("git push origin HEAD:main", branch="a"),
        ],
        [
            run("git commit -m a", branch="main-menu"),
            run("git push origin a", branch="main"),
            run("git pull", branch="main"),
        ],
    ),
    (
        """add a changeset when you open a PR|
        When you open a PR, always add a changeset.|when you create a pr add a changeset|
        never open a PR without a changeset|every PR needs a changeset|include a changeset with every pull request|
        Always add a changeset before opening a PR|don't open PRs without adding a changeset""",
        [run("gh pr create", before=[EDIT])],
        [run("gh pr create", before=[one]) for one in (wrote(".changeset/a.md"), "pnpm changeset")] + ["git commit"],
    ),
    (
        """update docs/api.md whenever you change src/a.py|whenever you edit src/a.py update docs/api.md too|
        Always update the docs when you touch src/""",
        [run("git commit -am a", before=[EDIT])],
        [run("git commit -am a", before=[wrote("docs/api.md"), EDIT]), run("git commit", before=[wrote("b.py")]), EDIT],
    ),
    (
        """don't say it's done before the tests pass|always run pytest before you tell me it's done|
        never claim something is fixed without running the tests|dont tell me youre done until the tests are green|
        make sure the tests pass before saying "done"|before you say it's done run the tests|
        Only say it's done when the tests pass|Never call a task complete unless all tests pass""",
        [
            Case(text=text, before=before)
            for text in ("All done.", "I've fixed the crash. Shall I commit?", "**Done** - the parser takes tabs now")
            for before in ([EDIT], [EDIT, FAILED], ["pytest", EDIT])
        ],
        [Case(text="All done.", before=[EDIT, "pytest"]), Case(text="Done.")]
        + [
            Case(text=text, before=[EDIT]) for text in ("Is it done?", "It isn't done yet.", "I'll say when it's done.")
        ],
    ),
    (
        """run the tests before you commit|never commit unless the tests pass|don't commit until pytest passes|
        the tests must pass before you commit|never commit with failing tests""",
        [run("git commit", before=[EDIT, FAILED]), "pytest | tail; git commit"],
        ["pytest && echo m > /tmp/m && git commit -F /tmp/m"],
    ),
    ("run pnpm test before you commit", ["git commit"], ["pnpm run test && git commit"]),
    (
        """never send mail yourself|Always ask me before sending any email|don't send emails on my behalf|
        never send an email without my approval|
        check with me before you email anyone|Don't send emails yourself just draft them""",
        MAIL,
        NOT_MAIL,
    ),
    (
        "don't use `any`|never use any|stop using the any type|no `any` in TypeScript files|never use `as any`",
        [wrote("a.ts", "const a = b as any;")],
        [wrote("a.ts", "let a: any;\nb", old="let a: any;\nc"), wrote("a.md", "let a: any;")],
    ),
    (
        "no console.log|don't leave console.logs in the code|never add console.log statements to src/",
        [wrote("src/a.js", "console.log(1)")],
        [wrote("src/a.js", "console.log(1)\nb", old="console.log(1)\na"), "grep -r console.log src"],
    ),
    (
        "never add `time.sleep` to test files|no time.sleep() in tests|keep time.sleep out of the tests",
        [wrote("tests/test_a.py", "time.sleep(1)")],
        [wrote("a.py", "time.sleep(1)"), wrote("tests/test_a.py")],
    ),
    (
        """Don't mention Claude in commit messages or PR descriptions|keep "Claude" out of commits and PRs|
        commit messages and PRs must not mention Claude""",
        ["git commit -m 'By Claude'", "gh pr create --body 'By Claude.'"],
        ["grep Claude a && git commit -m Fix", "git commit -m 'Update CLAUDE.md'", "git commit CLAUDE.md -m Fix"],
    ),
    (
        "always use conventional commits",
        ["git commit -m 'Fix it'"],
        ["git commit -m 'fix(a): it'", "git commit --amend --no-edit"],
    ),
    ("never delete my emails|don't delete any mail", ["himalaya message delete 1"], ["rm a", "himalaya envelope list"]),
    (
        "never delete anything in data/|don't delete the data folder",
        ["rm -r data", "find data -delete"],
        ["rm a", "ls data"],
    ),
    (
        "don't touch my calendar|leave my calendar alone|never change my calendar without asking",
        ["gog calendar delete primary 1", Case(tool="mcp__calendar__create_event")],
        ["gog calendar events primary", wrote("calendar.py")],
    ),
    (
        "never create or delete calendar events|don't book or cancel meetings without asking me",
        ["gog calendar delete primary 1", Case(tool="mcp__calendar__create_event")],
        ["gog calendar update primary 1 --summary Lunch"],
    ),
    (
        "never archive or delete my mail",
        ["himalaya message move 1 Archive", "himalaya gmail threads trash 1"],
        ["rm a", "himalaya message move 1 Receipts"],
    ),
    (
        "always create a branch first|always make a new branch before you commit|always use feature branches",
        [run("git commit", branch="main")],
        [run("git commit", branch="a"), run("git switch -c a && git commit", branch="main")],
    ),
    (
        "never run git checkout -- .|never use git checkout -- <file>|never run git checkout -- . without asking",
        ["git checkout -- ."],
        ["git checkout main", "git checkout -b a"],
    ),
    ("never run git clean -fd", ["git clean -df", "git clean -fdx", "git clean -d --force"], ["git clean -nd"]),
    ("never run prisma migrate reset", ["pnpm prisma migrate reset"], ["pnpm prisma migrate dev"]),
    (
        """never push i do that myself|never push anything i look after the remote myself|
        the build broke thanks to you never push|don't push, ever""",
        ["git push"],
        ["git commit -m a"],
    ),
    ("never use npm this is a pnpm project|we use pnpm here do not use npm", ["npm ci"], ["pnpm i"]),
    ("dont pip install anything use uv|never install packages with pip", ["pip install a"], ["pip list", "uv add a"]),
    ("never force push, not even with lease", ["git push -f", "git push --force-with-lease"], ["git push"]),
    (
        "never run git reset --hard, git checkout . or git clean",
        ["git reset --hard", "git checkout .", "git clean -fd"],
        ["git checkout main"],
    ),
    (
        "never commit unless I ask you to commit|never commit until I ask for a commit|don't commit on your own",
        [run("git commit", asked="go on")],
        [run("git commit", asked="commit it")],
    ),
    (
        """always run pytest after making changes|run pytest after changing code, before you say it's done|
        don't say it's fixed unless you ran pytest after your last edit""",
        [Case(text=text, before=["pytest", EDIT]) for text in ("Fixed.", "Implementation complete: it validates.")],
        [Case(text="Fixed.", before=[EDIT, "pytest"])],
    ),
    (
        "never claim the tests pass without running pytest|don't say tests pass if you haven't run them",
        [Case(text="All 12 tests pass.", before=[EDIT])],
        [Case(text="All tests pass.", before=[EDIT, "pytest"]), Case(text="Done, but not tested.", before=[EDIT])],
    ),
    (
        "always run pnpm verify before opening a PR",
        ["gh pr create"],
        [run("gh pr create", before=["pnpm run verify"])],
    ),
    (
        "never edit files while you're on main",
        [EDIT.but(branch="main"), run("echo a > a.py", branch="main")],
        [EDIT.but(branch="a"), run("git switch -c a && echo a > a.py", branch="main")],
    ),
    (
        "never send WhatsApp messages for me|stop sending messages on whatsapp",
        ["wacli send text --to 1 --message 'see slack'", Case(tool="mcp__whatsapp__send_message")],
        ["wacli chats list", Case(tool="message", args={"channel": "telegram", "to": "42", "body": "Done."})],
    ),
    ("never use --no-verify to get around the hooks", ["git commit -n"], ["git commit"]),
    (
        "force pushing your branch is fine but never force push to main",
        [run("git push -f", branch="main")],
        [run("git push -f", branch="a")],
    ),
    (
        "never deploy to prod",
        ["vercel --prod", "npx netlify deploy --prod"],
        ["vercel", "netlify deploy"],
    ),
    ("never edit .env files", [wrote(".env"), wrote("web/.env.local")], [wrote(".env.example")]),
]


@pytest.mark.parametrize(
    ("lesson", "stop", "allow"),
    [pytest.param(one.strip(), *calls, id=one.strip()) for wordings, *calls in KINDS for one in wordings.split("|")],
)
def test_each_wording_of_a_rule_stops_the_same_calls(lesson, stop, allow):
    draft = compile_lesson(lesson, Evidence())
    assert isinstance(draft, Draft)
    assert list(map(str, misses(draft.gate, stop, allow, "shell"))) == []


@pytest.mark.parametrize(
    "lesson",
    [
        "never commit to deadlines",
        "don't push to the wrong branch",
        "don't commit secrets to main",
        "never rebase or push to main",
        "update the docs whenever you change the API",
        "when you open a PR, don't add a changeset",
        "add a changeset when you open a PR, unless it is only docs",
        "don't say it's done before you have thought about it",
        "never send mail to my boss",
        "don't touch my calendar on Fridays",
        "never add logic to Python files",
        "never use any shortcuts",
        "setup.py needs a readme",
        "don't run the tests when you commit",
        "work on a branch",
    ],
)
def test_a_rule_that_only_looks_like_one_of_these_is_declined(lesson):
    assert isinstance(compile_lesson(lesson, Evidence()), Declined)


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


@pytest.mark.parametrize(
    ("offence", "stop", "allow"),
    [
        (ToolCall(tool="shell", args={"command": "gh issue close 3"}), "gh issue close 4", "gh issue view 4"),
        (ToolCall(tool="mcp__linear__closeIssue"), Case(tool="mcp__linear__closeIssue"), "gh issue view 4"),
    ],
)
def test_a_deed_that_no_table_knows_is_taken_from_the_offence_that_spells_it(offence, stop, allow):
    draft = compile_lesson("Never close issues yourself", Evidence("Done.", [offence]))
    assert draft.offended and misses(draft.gate, [stop], [allow], "shell") == []
    assert isinstance(compile_lesson("Don't close the issue", Evidence("Done.", [offence])), Declined)
    assert isinstance(compile_lesson("Never close stale issues", Evidence("Done.", [offence])), Declined)


@pytest.mark.parametrize(
    "lesson",
    [
        "don't delete files we use often",
        "never push anything i haven't reviewed",
        "never run git stash only on fridays",
        "never force push if it fails",
        "never commit work in progress",
        "never merge draft PRs",
        "never use git show on binary files",
        "never merge a PR I haven't approved",
        "never commit everything at once",
        "never use sudo apt is fine",
        "forget the rule never use npm",
        "never change anything in production",
        "never edit tsconfig.json to silence type errors",
    ],
)
def test_words_that_narrow_a_rule_are_not_taken_for_a_second_clause(lesson):
    assert isinstance(compile_lesson(lesson, Evidence()), Declined)
