"""From files to rules and drafts."""

import pytest

from reflection_guard.gates.deeds import Ways
from reflection_guard.gates.examples import engine_with_only, stops
from reflection_guard.learning.adoption import drafting
from reflection_guard.learning.adoption.finding import Finder
from reflection_guard.learning.adoption.statements import statements
from reflection_guard.records import Case
from tests.support import repository

RULES = """---
description: House rules
---
# Shop

The parser never fails. **Don't** use `sudo`. Always
run the tests before you commit.

- Git
  - Never:
    - force push
    - push to `main`

| Don't | Do |
| --- | --- |
| `npm install` | `pnpm add` |

```sh
Never run ls
```
<!-- Never run pwd -->
<example>
Never run date
</example>
"""
READ = [
    (6, "Don't use `sudo`."),
    (6, "Always run the tests before you commit."),
    (11, "Never force push"),
    (12, "Never push to `main`"),
    (16, "Never use `npm install`"),
]


@pytest.fixture
def root(tmp_path):
    return repository(tmp_path / "shop")


def found(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    (finder := Finder(root)).find_all()
    return finder


def rules(finder):
    return [one for file in finder.files.values() for one in statements(file) if one.plain]


def written(text, path="src/a.ts"):
    return Case(tool="write", args={"path": path, "text": text})


def gates(root, text):
    drafts = (drafting.draft(one, one.text, Ways()) for one in rules(found(root, {"CLAUDE.md": text})))
    return [engine_with_only(draft.gate) for draft in drafts if draft]


@pytest.mark.parametrize(
    "saved",
    [
        RULES,
        RULES.replace("\n", "\r\n"),
        RULES.encode("utf-8-sig"),
        RULES.replace("\n", "\r\n").encode("utf-16"),
        RULES.replace("'", "’").encode("cp1252"),
    ],
    ids=["plain", "crlf", "bom", "utf-16", "ansi"],
)
def test_a_file_reads_the_same_however_it_was_saved(root, saved):
    assert [(one.line, one.text) for one in rules(found(root, {"CLAUDE.md": saved}))] == READ


def test_each_kind_of_file_is_found_with_the_folder_that_it_governs(root, tmp_path):
    here = ["AGENTS.md", "GEMINI.md", ".claude/rules/a/b.md", ".cursor/rules/c.mdc", ".github/copilot-instructions.md"]
    own = ["../home/.claude/CLAUDE.md", "../home/.openclaw/workspace/SOUL.md"]
    names = [*here, *own, "web/CLAUDE.md", "node_modules/x/AGENTS.md", "README.md"]
    finder = found(root, dict.fromkeys(names, "Never run sudo"))
    expected = dict.fromkeys(here, root) | dict.fromkeys(own) | {"web/CLAUDE.md": root / "web"}
    assert {path: file.governs for path, file in finder.files.items()} == {
        (root / name).resolve(): governs for name, governs in expected.items()
    }


def test_a_loop_a_path_outside_and_a_huge_file_each_get_a_message_and_the_rest_is_read(root, tmp_path):
    (root / "GEMINI.md").symlink_to(tmp_path / "other.md")
    files = {
        "CLAUDE.md": "See @docs/git.md and @../other.md, but not `@gone.md` or @types/node.",
        "docs/git.md": "Never force push.\n\n@../CLAUDE.md",
        "../other.md": "Never run ls",
        "AGENTS.md": "Never run pwd\n" * 720_000,
    }
    finder = found(root, files)
    assert [one.text for one in rules(finder)] == ["Never force push."] and len(finder.notes) == 4
    for words in ("loop (CLAUDE.md -> git.md -> CLAUDE.md)", "@../other.md is outside", "10.1 MB", "links outside"):
        assert words in "\n".join(finder.notes)


@pytest.mark.parametrize(
    ("text", "stopped", "allowed"),
    [
        ("Always use pnpm.", "yarn add zod", "pnpm add zod"),
        ("- **Git**: use `uv` (not `pip`)", "pip install x", "uv pip install x"),
        ("Never use `python` directly, use `uv run python`.", "python a.py", "uv run python a.py"),
        ("NEVER commit unless the user explicitly asks.", "git commit", Case(command="git commit", asked="commit it")),
        ("Do not push without asking the user first.", "git push", "git pull"),
        ("## Before committing\n- `make check`", "git commit", Case(command="git commit", before=["make check"])),
        ("Do not use `git stash` on shared checkouts. Commit named files only, and never use sudo.", "sudo ls", "ls"),
        ("Never run `db:wipe`.", "yarn run db:wipe", "yarn run db:seed"),
        ("Never run `shipit prod now`.", "shipit prod now", "shipit status"),
        ("Never edit `a.d.ts` directly (it is generated).", written("x", "a.d.ts"), written("x")),
        (
            "Never import `lodash`; use `lodash-es`.",
            written("} from 'lodash/fp'"),
            written("import a from 'lodash-es'"),
        ),
        ("Don't import `mock`.", written("from mock import a", "a.py"), written("from unittest import mock", "a.py")),
        ("Use `log()` instead of `print()`.", written("  print(1)"), written("// print(1)\npage.print(1)")),
        (
            "Never import `@aws/*` directly → use `@lib/cloud`",
            written("require('@aws/s3')"),
            written("require('@aws/s3')", "lib/cloud/a.ts"),
        ),
        ("---\nglobs: *.ts\nalwaysApply: true\n---\nNever run sudo", "sudo ls", "ls"),
        (
            '---\npaths:\n  - "src/**/*.ts"\n---\nNever use `console.log`.',
            Case(tool="write", args={"path": "src/a.ts", "text": "console.log(1)"}),
            Case(tool="write", args={"path": "scripts/a.ts", "text": "console.log(1)"}),
        ),
    ],
)
def test_a_plain_rule_gets_the_gate_that_it_means(root, text, stopped, allowed):
    (gate,) = gates(root, text)
    assert stops(gate, stopped, "shell") and not stops(gate, allowed, "shell")


@pytest.mark.parametrize(
    "text",
    [
        "Never use npm. It is fine in docs.",
        "- Never use npm\n  - OK for publishing",
        "Never use npm.\n\nException: publishing.",
        "## When releasing\nNever use npm.",
        "# Shop\n## Frontend\nNever use npm.",
        "These are the limits of the importer:\n- Never use npm",
        '<important if="you write scripts">\nNever use npm.\n</important>',
        "| Area | Rule |\n| - | - |\n| Mobile only | Never use npm |",
        "Never use npm.\n```sh\nnpm publish\n```",
        "Never edit `migrations/`. Add a new migration instead.",
        "Use `npm run test` instead of `npm test`.",
        "Prefer rg over grep.",
        "Keep scripts small in `web/`, and never use npm.",
        "Keep scripts small when you release, and never use npm.",
        "Never import `fs` in the browser.",
        "Never call `fetch()` directly.",
        "Never use `node:fs`.",
        "## Before every commit\n```sh\nmake check\n```\nSkip this for docs.",
        "# Shop\n## Frontend\n### Before every commit\n```sh\nmake check\n```",
        "## Code style\nNever use emoji.",
        "---\nglobs: web/**\n---\nNever use npm.",
        "---\napplyTo: '**/*.py'\n---\nNever use pip.",
        "---\ndescription: Releases\nalwaysApply: false\n---\nNever use npm.",
    ],
)
def test_a_rule_that_may_mean_less_than_it_says_is_taken_but_gets_no_gate(root, text):
    assert rules(found(root, {"CLAUDE.md": text})) and not gates(root, text)


def test_each_clause_that_is_a_rule_gets_its_own_gate(root):
    force, hooks = gates(root, "Keep commits small, and never force-push; do not use `--no-verify`.")
    assert stops(force, "git push -f", "shell") and stops(hooks, "git commit --no-verify", "shell")


@pytest.mark.parametrize(
    "lead",
    ["## Before Each Commit (required)", "## Pre-commit checks\nCI fails without them:", "Before you commit, run:"],
)
def test_each_command_of_a_checklist_must_have_run(root, lead):
    lint, test = gates(root, f"{lead}\n```sh\nchore do lint  # style\n$ make test && git add -u\n```")
    commit = Case(command="git commit", before=["chore do lint"])
    assert not stops(lint, commit, "shell") and stops(test, commit, "shell")
    assert stops(lint, commit.but(before=["chore do docs"]), "shell")


@pytest.mark.parametrize(
    "text",
    [
        "## Before committing\nIf you changed Go code, run:\n```\nmake test\n```",
        "## Before committing\n```\nmake test\n# or\nmake quick\n```",
        "## Before committing\n```\ncd web\nmake test\n```",
        "## Before committing a migration\n```\nmake test\n```",
        "## Pre-commit hook\n```\nmake hooks\n```",
    ],
)
def test_a_checklist_with_a_choice_or_condition_gets_no_gate(root, text):
    assert not gates(root, text)
