"""The shipped weights and rules, held to the floors that the docs rely on."""

import json

import pytest

from reflection_guard.judging.local.training import read_rows
from tests.support import ROOT


@pytest.mark.parametrize("name", ["eval-dataset", "eval-second"])
def test_the_local_judge_meets_its_floors(user, name):
    score = user.json("eval", ROOT / f"eval/{name}.jsonl", "--min-f1", "0.9")
    assert score["judge"] == "local" and score["precision"] >= 0.9 and score["category_accuracy"] >= 0.7


def test_gates_and_matching_meet_their_floors(user):
    gates, pairs = user.json("eval", "--gates"), user.json("eval", "--pairs")
    assert gates["right_share"] >= 0.7 and gates["stopped_share"] <= 0.02
    assert pairs["merged_share"] >= 0.8 and pairs["wrongly_merged_share"] <= 0.01


def test_no_eval_message_is_in_the_training_set():
    trained = {row.user.lower() for row in read_rows(ROOT / "training")}
    scored = {
        json.loads(line)["user"].lower() for file in ROOT.glob("eval/eval-*") for line in file.read_text().splitlines()
    }
    assert len(read_rows(ROOT / "training")) >= 2000 and not trained & scored
