"""The shipped weights and rules, held to the floors that the docs rely on."""

import json

import pytest

from reflection_guard.learning.judges.local import SHIPPED
from tests.support import ROOT
from training.rows import Row, groups, synthetic_rows, unscored


@pytest.mark.parametrize(("name", "f1", "category"), [("eval-dataset", 0.9, 0.7), ("eval-second", 0.9, 0.65)])
@pytest.mark.slow
def test_the_local_judge_meets_its_floors(user, name, f1, category):
    score = user.json("eval", ROOT / f"eval/{name}.jsonl", "--min-f1", str(f1))
    assert score["judge"] == "local" and score["precision"] >= 0.88 and score["category_accuracy"] >= category


@pytest.mark.slow
def test_gates_and_matching_meet_their_floors(user):
    gates, pairs = user.json("eval", "--gates"), user.json("eval", "--pairs")
    assert gates["right_share"] >= 0.9 and gates["wrongly_stopped"] == 0
    assert pairs["merged_share"] >= 0.8 and pairs["wrongly_merged_share"] <= 0.01


@pytest.mark.slow
def test_varied_corrections_meet_their_floor_with_no_wrong_stop(user):
    score = user.json("eval", "--gates", ROOT / "eval/gates-varied.jsonl")
    assert score["right"] >= 23 and score["wrongly_stopped"] == 0


def test_no_eval_message_is_in_the_training_set():
    trained = {row.user.lower() for row in synthetic_rows()}
    scored = {
        json.loads(line)["user"].lower() for file in ROOT.glob("eval/eval-*") for line in file.read_text().splitlines()
    }
    assert len(synthetic_rows()) >= 2000 and not trained & scored


def test_a_real_turn_that_an_eval_file_holds_too_is_not_trained_on():
    scored = json.loads((ROOT / "eval/eval-dataset.jsonl").read_text().splitlines()[0])["user"]
    same, other = (Row(user, "Done.", "ok", None, real=True) for user in (scored.upper(), "Water the ferns."))
    assert unscored([same, other]) == [other]


def test_no_person_is_in_two_groups():
    turns = [{"person": person, "part": "test" if person == "z" else "train"} for person in "abacabdzz"]
    people = {name: {turn["person"] for turn in group} for name, group in groups(turns).items()}
    assert people == {"first": {"a", "d"}, "second": {"b", "c"}, "test": {"z"}}


def test_the_weights_fit_in_25_megabytes():
    assert 1e6 < sum(file.stat().st_size for file in SHIPPED.iterdir()) <= 25e6
