"""Runs the real git in a scratch clone, and compares what happened with the deeds that were foreseen."""

import shutil
import subprocess

import pytest

from reflection_guard.gates.acts import acts_of
from reflection_guard.gates.deeds import Ways

pytestmark = pytest.mark.slow

OBSERVED = {"commit", "push", "force-push", "stash", "discard-changes", "create-branch", "delete-branch"}
SETUP = """
git init -q --bare -b main ../remote.git && git init -q -b main && git remote add origin ../remote.git
git config user.name Sam && git config user.email sam@example.com
mkdir src && touch src/a.py Makefile notes && git add . && git commit -qm first
git branch feature/node.js && git branch app.js && git branch old && git branch rewritten && git branch theirs
git switch -qc patch && touch b.py && git add b.py && git commit -qm patch && git format-patch -q -1 -o ..
git push -q origin main old theirs patch:rewritten && git switch -q main && git branch -qD theirs
git commit -q --allow-empty -m second
echo change | tee src/a.py Makefile notes
"""
LINES = """
git commit -am x
git commit -anm x
git commit -a --short
git commit -a --porcelain
git commit -a --dry-run
git am ../0001-patch.patch
git cherry-pick patch
git cherry-pick -n patch
git push origin main
git push -n origin main
git push -fn origin rewritten
git push -qf origin rewritten
git push --force-with-lease origin rewritten
git push origin +rewritten
git push origin :old
git push -n origin :old
git push -d origin old
git push -nd origin old
git push -h
git stash
git stash -m list
git stash create
git stash list
git checkout src/
git checkout src
git checkout Makefile
git checkout notes
git checkout 'src/*'
git checkout -q HEAD Makefile
git checkout -- notes
git checkout feature/node.js
git checkout app.js
git checkout old --
git checkout -f old
git checkout -qb new
git checkout -t origin/theirs
git checkout-index -fa
git switch -qc new
git switch --detach old
git switch --discard-changes old
git restore notes
git restore -S notes
git restore -SW notes
git reset --hard
git reset -q
git worktree add ../x
git worktree add -q ../x
git worktree add ../x old
git worktree add -d ../x
git worktree add -b new ../x old
git branch new
git branch -v new
git branch -c old new
git branch -l 'o*'
git branch -vv
git branch --contains old
git branch -D old
git update-ref -d refs/heads/old
"""


def run(line, folder):
    return subprocess.run(["bash", "-c", line], cwd=folder, capture_output=True, text=True, check=False).stdout


def refs(folder):
    return dict(line.split() for line in run("git branch --format '%(refname) %(objectname)'", folder).splitlines()
                if line.startswith("refs/"))  # fmt: skip


def state(app):
    return {
        "local": refs(app),
        "remote": refs(app.parent / "remote.git"),
        "stashes": run("git stash list", app),
        "changes": run("cat src/a.py Makefile notes", app),
    }


def what_happened(before, after):
    rewritten = after["remote"].get("refs/heads/rewritten") != before["remote"]["refs/heads/rewritten"]
    stashed = after["stashes"] != before["stashes"]
    facts = {
        "commit": after["local"]["refs/heads/main"] != before["local"]["refs/heads/main"],
        "push": after["remote"] != before["remote"],
        "force-push": rewritten,
        "stash": stashed,
        "discard-changes": after["changes"] != before["changes"] and not stashed,
        "create-branch": after["local"].keys() - before["local"].keys(),
        "delete-branch": any(before[side].keys() - after[side].keys() for side in ("local", "remote")),
    }
    return {deed for deed, happened in facts.items() if happened}


def test_each_line_does_the_deeds_that_the_ways_foresee(store, tmp_path):
    original = tmp_path / "original"
    (original / "app").mkdir(parents=True)
    run(f"set -e\n{SETUP}", original / "app")
    before = state(original / "app")
    wrong = {}
    for number, line in enumerate(LINES.strip().splitlines()):
        app = shutil.copytree(original, tmp_path / str(number)) / "app"
        acts = acts_of("shell", {"command": line}, str(app))
        foreseen = OBSERVED & {deed for act in acts for deed in Ways().deeds_of(act, store.projects)}
        run(f"git update-index -q --refresh; {line}", app)
        happened = what_happened(before, state(app))
        if foreseen != happened:
            wrong[line] = (foreseen, happened)
    assert wrong == {}
