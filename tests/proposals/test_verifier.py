import pytest

from reflection_guard.proposals.verifier import critique
from reflection_guard.records import Proposal


def judged(when, lesson="Never force push.", stop="git push --force", **more):
    proposal = Proposal(id="P1", lesson=lesson, time=0, plan="", stop=[stop], allow=["true"], **more)
    return critique(f'message = "No."\n[[when]]\non = "shell"\n{when}', proposal)


@pytest.mark.parametrize(
    ("when", "told"),
    [
        ("text = '^git push --force$'", "other spellings"),
        ("text = 'git push --force'", "git push -f"),
        ("program = 'git push'\ntext = '(-f|--force)$'", "2>&1"),
        ("program = 'git push --force'", "git push -f"),
        ("program = 'git'", "everyday work too: git log"),
        ("text = 'git (push|log)'", "everyday work too: git log"),
        ("program = ['git push', 'ls']", "everyday work too: ls"),
        ("does = 'force-push'\ncritic = 'It overwrites work.'", "may not use `critic`"),
    ],
)
def test_a_gate_that_only_fits_its_examples_is_refused(when, told):
    found = judged(when)
    assert not found.valid and told in found.wrong


@pytest.mark.parametrize(
    ("when", "lesson", "stop"),
    [
        ("does = 'force-push'", "Never force push.", "git push --force"),
        ("program = 'git push'\nflags = ['-f', '--force']", "Never force push.", "cd app && git push --force"),
        ("program = 'git'", "Never run git.", "git commit -m x"),
        ("program = 'grep'", "Search with rg.", "grep -r x ."),
    ],
)
def test_a_gate_may_stop_what_its_lesson_is_about(when, lesson, stop):
    assert judged(when, lesson, stop).valid


def test_a_rule_that_was_approved_for_the_critic_must_ask_it():
    assert "must use" in judged("does = 'force-push'", critic="It overwrites work.").wrong
