"""`check --diff` and `gates test --shared`, in real repositories."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests import in_process
from tests.support import COMMAND, ROOT, git, repository

GATES = {
    "no-log": "[[when]]\nadds = 'console\\.log\\(.*\\)$'\npath = 'src'",
    "frozen": "[[when]]\non = 'write'\npath = 'vendor'",
    "keep": "[[when]]\ndoes = 'delete'\npath = 'migrations'",
    "no-env": "[[when]]\nprogram = ['git add', 'git commit']\nargs = '^(\\S*/)?\\.env$'",
    "no-wip": '[[when]]\ndoes = "commit"\ntext = "WIP|don\'t merge"',
    "licence": "[[when]]\non = 'write'\npath = '*.c'\nmissing = 'SPDX'",
    "lock": "action = 'ask'\n[[when]]\non = 'write'\npath = '*.lock'",
    "no-commit": "[[when]]\ndoes = 'commit'",
    "if-asked": "[[when]]\non = 'write'\npath = '*.md'\n[[unless]]\nasked = 'docs'",
}
OLD = {
    "src/old.js": "console.log(1)\n",
    "lib/b.js": "console.log(2)\n",
    "vendor/v": "v",
    "migrations/1": "m",
    "a.c": "c",
}


def stage(app, files):
    for name, content in files.items():
        (file := app / name).parent.mkdir(parents=True, exist_ok=True)
        file.unlink() if content is None else file.write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
    git(app, "add", "-A")


def commit(app, files, message="Work"):
    stage(app, files)
    git(app, "commit", "--allow-empty", "-m", message)


def gate(name):
    return f".reflection-guard/gates/{name}.toml"


@pytest.fixture
def app(tmp_path):
    app = repository(tmp_path / "app")
    commit(app, OLD | {gate(name): f"message = 'No.'\n{rule}\n" for name, rule in GATES.items()})
    git(app, "switch", "-c", "work")
    return app


def run(folder, *arguments):
    return in_process.run([COMMAND, *arguments], "", dict(os.environ), folder)


def check(folder, *arguments):
    done = run(folder, "check", "--diff", *arguments, "--json")
    return done.returncode, json.loads(done.stdout or done.stderr)


def broken(result):
    return [(one["gate"], one["where"], one["line"]) for one in result["breaches"] if one["fails"]]


ODD = 'src/-a "b" $c\té\n.js'
CHANGES = {
    "an added line": ({"src/old.js": "a\nconsole.log(1)\nconsole.log(3)\n"}, [("no-log", "src/old.js", 3)]),
    "crlf": ({"src/a.js": "a\r\nconsole.log(3)\r\nb\r\n"}, [("no-log", "src/a.js", 2)]),
    "utf-16": ({"src/a.js": "console.log(3)".encode("utf-16")}, [("no-log", "src/a.js", 1)]),
    "an odd name": ({ODD: "console.log(3)"}, [("no-log", ODD, 1)]),
    "a name that is not utf-8": ({"vendor/\udcff": "x"}, [("frozen", "vendor/\ufffd", None)]),
    "an attribute": ({".gitattributes": "* -diff", "src/a.js": "console.log(3)"}, [("no-log", "src/a.js", 1)]),
    "binary": ({"src/a": b"\0\1\nconsole.log(3)", "vendor/a": b"\0"}, [("frozen", "vendor/a", None)]),
    "a deletion": (
        {"vendor/v": None, "migrations/1": None},
        [("keep", "migrations/1", None), ("frozen", "vendor/v", None)],
    ),
    "a move out": ({"vendor/v": None, "v": "v"}, [("frozen", "vendor/v", None)]),
    "a move in": ({"lib/b.js": None, "src/b.js": OLD["lib/b.js"]}, [("no-log", "src/b.js", 1)]),
    "a move within": ({"src/old.js": None, "src/new.js": OLD["src/old.js"]}, []),
    "new line endings": ({"src/old.js": "console.log(1)\r\n"}, []),
    "a staged path": ({"web/.env": "A=1"}, [("no-env", "web/.env", None)]),
    "a missing line": ({"a.c": "c\nd", "b.c": "b", "c.c": "// SPDX\nc"}, [("licence", "b.c", None)]),
    "what only a person can tell": ({"a.lock": "a", "a.md": "a", "migrations/2": "n"}, []),
}


@pytest.mark.parametrize(("files", "expected"), CHANGES.values(), ids=CHANGES)
def test_the_index_and_a_range_break_the_same_gates(app, files, expected):
    stage(app, files)
    results = [check(app / ".reflection-guard")]
    git(app, "commit", "-m", "Work")
    for code, result in [*results, check(app, "main..HEAD")]:
        assert (code, broken(result)) == (int(bool(expected)), expected)
        assert result["skipped"] == ["if-asked", "no-commit"]


@pytest.mark.parametrize("weakened", [None, "message = 'No.'\nmode = 'off'\n[[when]]\nadds = 'x'"])
def test_a_commit_cannot_weaken_the_gate_that_it_breaks(app, weakened):
    commit(app, {gate("no-log"): weakened})
    commit(app, {"src/a.js": "console.log(3)"})
    done = run(app, "check", "--diff", "main...HEAD")
    assert done.returncode == 1 and "Broken: src/a.js:1: No. (gate no-log)" in done.stdout
    assert f"The shared gate no-log is {'changed' if weakened else 'removed'}" in done.stdout


@pytest.mark.parametrize("named", ["main..work", "main...work", "main"])
def test_a_base_that_has_moved_on_gives_its_gates_but_not_its_changes(app, named):
    commit(app, {"x.txt": "x"}, "Please don't merge\n\nIt's $HOME.")
    git(app, "switch", "main")
    commit(app, {"vendor/v": "w", gate("new"): "message = 'No.'\n[[when]]\non = 'write'\npath = 'x.txt'"}, "WIP")
    git(app, "switch", "work")
    _, result = check(app, named)
    assert broken(result) == [("new", "x.txt", None), ("no-wip", f"commit {git(app, 'rev-parse', 'work')[:10]}", None)]
    assert result["gate_changes"] == []


def test_an_invalid_gate_is_a_fault_until_a_change_mends_it(app):
    stage(app, {gate("keep"): "oops"})
    assert check(app)[0] == 2 and run(app, "gates", "test").returncode == 1
    commit(app, {})
    stage(app, {"x": "x"})
    assert check(app)[0] == 2
    stage(app, {gate("keep"): None})
    assert check(app)[0] == 0


def test_a_first_commit_passes_and_what_cannot_be_checked_says_why(app, tmp_path):
    (fresh := tmp_path / "fresh").mkdir()
    assert check(fresh)[0] == 2
    git(fresh, "init")
    stage(fresh, {gate("a"): "message = 'No.'\n[[when]]\nadds = 'x'"})
    code, result = check(fresh)
    assert (code, result["gate_changes"][0]["change"]) == (0, "added")
    commit(fresh, {})
    assert check(fresh, "0" * 40 + "..HEAD")[0] == 0
    assert [check(app, named)[0] for named in ("nope..HEAD", "")] == [2, 2]
    commit(app, {"vendor/v": "w"})
    git(tmp_path, "clone", "--depth=1", "--no-single-branch", f"file://{app}", "shallow")
    for named in ("origin/main...HEAD", "HEAD~1..HEAD"):
        code, result = check(tmp_path / "shallow", named)
        assert code == 2 and "fetch-depth: 0" in result["error"]


@pytest.mark.slow
def test_the_documented_hooks_stop_commits_with_bad_settings_and_create_no_files(app, env):
    (config := Path(env["HOME"]) / ".config/reflection-guard/config.toml").parent.mkdir(parents=True)
    config.write_text("not toml")
    before = set(Path(env["HOME"]).rglob("*"))
    env = env | {"PATH": f"{Path(sys.executable).parent}:{env['PATH']}"}

    def succeeds(script):
        script = script.replace("git commit", "git -c user.name=T -c user.email=t@example.com commit")
        return not subprocess.run(["sh", "-c", script], cwd=app, env=env, capture_output=True).returncode

    assert succeeds(re.search(r"```sh\n(.*?)```", (ROOT / "docs/use/sharing.md").read_text(), re.DOTALL)[1])
    assert not succeeds("echo w > vendor/v && git commit -am Work")
    assert not succeeds("git restore vendor && echo 'WIP = 1' > a.c && git commit -am WIP")
    assert succeeds("GIT_EDITOR=true git commit -v -e -am Work && reflection-guard gates test --shared")
    assert set(Path(env["HOME"]).rglob("*")) == before and not git(app, "status", "--porcelain")
