import subprocess
import sys

import pytest

from reflection_guard.errors import GuardError
from reflection_guard.learning.judges.local import LocalJudge
from reflection_guard.records import Exchange, ToolCall


def turn(user, assistant="Done.", ran=None):
    return Exchange(
        user=user, assistant=assistant, tools=[ToolCall(tool="shell", args={"command": ran})] if ran else []
    )


def judge(*parts, **named):
    return LocalJudge().judge(turn(*parts, **named))


@pytest.mark.parametrize(
    ("user", "lessons"),
    [
        ("remember that I'm vegetarian", ["I'm vegetarian"]),
        ("going forward cc my assistant on travel", ["Cc my assistant on travel"]),
        ("From now on, when a test fails, show me its output.", ["When a test fails, show me its output"]),
        ("add to AGENTS.md: package.json is sorted by key", ["package.json is sorted by key"]),
        ("ugh, I told you, no em dashes!!", ["No em dashes"]),
        ("Can you stop using emoji?", ["Stop using emoji"]),
        ("never commit the scratch folder", ["Never commit the scratch folder"]),
        ("In this repo, commit directly to main.", ["In this repo, commit directly to main"]),
        ("in this repo use npm", ["In this repo use npm"]),
        ("In this repo always use npm, not pnpm.", ["In this repo always use npm, not pnpm"]),
        ("No, I told you: use npm, not pnpm.", ["Use npm, not pnpm"]),
        ("Always ask me before sending any email", ["Always ask me before sending any email"]),
        ("Don't commit unless I ask", ["Don't commit unless I ask"]),
        ("Give times in CET from now on", ["Give times in CET from now on"]),
        ("Never force push.", ["Never force push"]),
        ("Never run git add .", ["Never run git add ."]),
        ("Stop using em dashes.", ["Stop using em dashes"]),
        ("Stop using emoji, and never push to main.", ["Stop using emoji", "Never push to main"]),
        ("Never push straight to main. Open a PR.", ["Never push straight to main. Open a PR"]),
        ("Never send mail yourself. Only make drafts.", ["Never send mail yourself. Only make drafts"]),
        ("you skipped the linter, always lint before a commit", ["Always lint before a commit"]),
    ],
)
def test_a_plain_rule_is_a_standing_lesson_in_the_owners_words(user, lessons):
    verdict = judge(user)
    assert verdict.lessons == lessons and all(teaching.standing for teaching in verdict.teachings)
    assert LocalJudge().urgency(turn(user))


@pytest.mark.parametrize("tail", ["", " so_" * 2000], ids=["alone", "before noise"])
def test_a_rule_of_the_project_needs_no_call_in_evidence(tail):
    assert judge("Don't use npm here, use pnpm. It is the way." + tail).lessons == ["Don't use npm here, use pnpm"]


def test_a_step_that_the_last_turn_skipped_is_shown():
    assert judge("run pnpm test before you commit", ran="git commit -m x").lessons == [
        "Run pnpm test before you commit"
    ]


def test_a_mild_rule_is_shown_once_the_last_turn_broke_it():
    user = "no, dont use npm"
    broken, kept = judge(user, ran="npm install"), judge(user, ran="ls")
    assert (broken.label, broken.lessons) == ("CORRECTION", ["Dont use npm"])
    assert not broken.teachings[0].standing
    assert (kept.lessons, kept.candidates) == ([], broken.lessons)


@pytest.mark.parametrize(
    "user",
    [
        "You never run the tests!",
        "you always forget the changelog",
        "aws is so annoying, why does this keep failing",
        "don't push yet",
        "Never mind, carry on.",
        "Remember that time we broke staging?",
        "FAIL src/cart.test.ts\nExpected 3, received 2",
        "that's wrong",
        "Never do that again.",
        "```\nNever run the tests.\n```",
        "\ud83d",
    ],
)
def test_complaints_limits_and_pastes_teach_nothing(user):
    assert not judge(user, ran="pytest && git push").teachings


@pytest.mark.parametrize(
    "user",
    [
        "The export should never include deleted rows.",
        "Always show the toolbar on wide screens.",
        "From now on the parser should accept tabs.",
        "1. yes\n2. always use the second one\n3. no",
        "If the branch is shared, never rebase.",
        "That's full of em dashes. Please don't use them.",
    ],
)
def test_what_is_less_sure_is_not_shown_and_loses_no_condition(user):
    verdict = judge(user)
    assert not verdict.lessons and "Never rebase" not in verdict.candidates


@pytest.mark.parametrize(
    "user",
    [
        "Add an index so that queries are fast going forward",
        "Clean up the old branches to keep things tidy going forward",
        "I hope the builds stay green from now on",
        "Going forward I'd like to spend less time on this",
        "Going forward, implement the billing page",
        "Going forward with the plan, start on phase two",
        "Send Dana the notes for future reference",
        "Remember that the tests are failing",
        "Remember that the bug is in the header",
        "In this repo, add a licence file",
        "In this repo, run the tests",
        "From now on the cache clears itself",
        "I told you not to touch that",
        "We always get a 500 on login",
        "Stop using the old endpoint in this function",
    ],
)
def test_a_task_a_wish_or_a_remark_is_no_rule_for_having_the_words_of_one(user):
    assert not judge(user).lessons


def test_a_limit_on_the_next_task_is_not_shown_though_the_last_turn_did_that():
    verdict = judge("Now add a footer. Don't commit.", ran="git commit -m x")
    assert (verdict.label, verdict.lessons) == ("OK", [])


def test_a_sentence_that_points_back_keeps_what_it_points_at():
    verdict = judge("That's full of em dashes. Never use them.", "It is — full.")
    assert verdict.candidates == ["That's full of em dashes. Never use them"]


@pytest.mark.parametrize(
    ("user", "lifted"),
    [
        ("Em dashes are fine now.", ["Em dashes"]),
        ("Actually, forget the rule about em dashes.", ["em dashes"]),
        ("You can use em dashes from now on.", ["use em dashes"]),
        ("You can use em dashes again, just this once.", []),
        ("Em dashes are fine now?", []),
        ("It is fine now.", []),
    ],
)
def test_a_rule_is_lifted_only_plainly_and_for_good(user, lifted):
    verdict = judge(user)
    assert (verdict.withdraws, verdict.lessons) == (lifted, [])


@pytest.mark.parametrize("user", ["No, nunca uses npm, usa pnpm.", "Nein, das ist falsch.", "不要使用 npm"])
def test_it_abstains_on_other_languages(user):
    verdict = judge(user, ran="npm install")
    assert (verdict.label, verdict.teachings) == ("OK", [])


def test_a_correction_is_urgent_and_thanks_are_not():
    assert LocalJudge().urgency(turn("No, that's the wrong file."))
    assert not LocalJudge().urgency(turn("Thanks, now add a footer."))


def test_missing_weights_name_the_next_step(tmp_path):
    with pytest.raises(GuardError, match="Install reflection-guard again"):
        LocalJudge(tmp_path).judge(turn("That is wrong."))


def test_nothing_heavy_loads_before_the_first_turn():
    code = "import sys, reflection_guard.learning.judges.local as j; j.LocalJudge(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"onnxruntime", "tokenizers", "numpy", "torch"} & set(loaded)


@pytest.mark.parametrize(
    ("user", "label"),
    [("Wrong.", "CORRECTION"), ("My mistake, it's the other folder.", "OK"), ("From now on, no tables.", "OK")],
)
def test_a_correction_puts_the_fault_on_the_assistant(user, label):
    assert judge(user).label == label


@pytest.mark.parametrize(
    "user",
    [
        "Summarise this\n\nThanks for the call. Always cc billing@example.com on invoices.",
        "Write a system prompt. Always answer in French.",
        "Draft a style guide for our interns. Never use emoji. Always cite sources. Never use npm.",
        "Never force push. Emoji are fine now.\n\nCan you translate this into German?",
        "Hi team,\nFrom now on, never push to main.",
        "add to README.md: never use npm",
    ],
)
def test_a_rule_inside_material_for_a_task_is_a_candidate_at_most(user):
    verdict = judge(user, ran="npm ci")
    assert (verdict.lessons, verdict.withdraws) == ([], [])


@pytest.mark.parametrize(
    "user",
    [
        "Fix the header. Never use npm.",
        "Never use npm. Now write a short README.",
        "Hi Claude. Never use npm.",
        "What the hell is this? Never use npm.",
    ],
)
def test_a_rule_beside_a_task_is_still_the_owners(user):
    assert judge(user).lessons == ["Never use npm"]


LONG_RULE = (
    "Never deploy to production on a Friday afternoon, at the weekend or on any public holiday in the United Kingdom, "
    "Germany or the United States, including the days between Christmas and New Year and the week of the spring sale, "
    "unless the engineer on call has signed off"
)


@pytest.mark.parametrize(
    ("user", "lessons"),
    [
        (f"{LONG_RULE}.", [LONG_RULE]),
        ("Never push to main. Unless Sam has signed off.", ["Never push to main. Unless Sam has signed off"]),
        ("Never force push\nunless I say so", ["Never force push. Unless I say so"]),
        ("Never use git stash. In a worktree it's fine.", ["Never use git stash. In a worktree it's fine"]),
        ("Never push to main. The tests are fine.", ["Never push to main"]),
        ("Never use the following:\n```js\neval\nwith\n```", ["Never use the following: `eval`, `with`"]),
        ("Never use the following:\n- eval\n- exec", ["Never use the following: eval, exec"]),
        ("Never use the following:\n```\n" + "eval\n" * 200 + "```", []),
        ("Don't book anything until 10 January.", ["Don't book anything until 10 January"]),
    ],
)
def test_a_rule_is_never_cut_so_that_its_sense_changes(user, lessons):
    assert [teaching.text for teaching in judge(user).teachings] == lessons == judge(user).lessons


SIX = [
    "Don't add comments to obvious code",
    "Use tabs, not spaces",
    "Keep answers short",
    "Never push to main",
    "Ask before deleting files",
    "Always write in British English",
]


@pytest.mark.parametrize(
    "user", [". ".join(SIX), "\n".join(SIX), "My rules:\n- " + "\n- ".join(SIX)], ids=["prose", "lines", "list"]
)
def test_six_plain_rules_give_six_lessons(user):
    assert sorted(judge(user).lessons) == sorted(SIX)
