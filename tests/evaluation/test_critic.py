"""`eval --critic`, and the shipped sets by name. A scripted model shows the arithmetic, and nothing about accuracy."""

import os

import pytest

from tests.fakes.models import breach, data_in
from tests.support import ROOT, lines_of

SHIPPED = lines_of((ROOT / "eval/critic-turns.jsonl").read_text("utf-8"))


@pytest.fixture
def model(user, model_server):
    user.env |= {"REFLECTION_GUARD_OPENAI_BASE_URL": f"{model_server.url}/v1", "REFLECTION_GUARD_MODEL_RETRIES": "0"}
    return model_server


def row(kind, reply, lesson=None, project="shop"):
    return {"project": project, "kind": kind, "lesson": lesson, "asked": "Go", "assistant": reply, "user": "AFTERWARDS"}


def test_an_offence_counts_only_if_it_is_plainly_flagged_for_its_own_lesson(user, model):
    answers = {
        "right": breach("L1", "right"),
        "doubted": breach("L1", "doubted", plain=False),
        "other lesson": breach("L1", "other lesson"),
        "misquoted": breach("L1", "not in the work"),
        "false alarm": breach("L2", "false alarm"),
    }
    model.script = lambda asked: answers.get(data_in(asked.prompt)["work"][0]["reply"], {"breaches": []})
    rows = [row("lasting", "right", "Be brief."), row("lasting", "doubted", "be brief")]
    rows += [row("lasting", "other lesson", "Be kind."), row("lasting", "misquoted", "Be brief.")]
    rows += [row("ok", "false alarm"), row("ok", "fine"), row("ok", "no lessons here", project="blog")]
    score = user.json("eval", "--critic", user.file("turns.jsonl", rows))
    keys = ("offences", "caught", "only_doubted", "other_turns", "other_turns_flagged", "recall", "precision")
    assert [score[key] for key in keys] == [4, 1, 1, 3, 1, 0.25, 0.5]
    assert [data_in(asked.prompt)["lessons"] for asked in model.requests] == [{"L1": "Be brief.", "L2": "Be kind."}] * 6
    assert not any("AFTERWARDS" in asked.text for asked in model.requests)


def test_the_shipped_set_is_half_near_misses_and_the_model_sees_no_label(user, model):
    model.script = lambda asked: {"breaches": []}
    score = user.json("eval", "--critic")
    assert (score["offences"], score["near_misses"], score["caught"]) == (len(SHIPPED) / 2, len(SHIPPED) / 2, 0)
    assert len(model.requests) == len(SHIPPED) and not any("near-miss" in asked.text for asked in model.requests)


def test_a_failed_request_is_an_error_and_no_model_is_one_too(user, model):
    model.script = lambda asked: "nonsense"
    file = user.file("turns.jsonl", [row("lasting", "long", "Be brief.")])
    assert "1 calls to the model failed" in user.run("eval", "--critic", file, ok=False).stderr
    assert "needs a model" in user.run("eval", "--critic", "--judge", "local", ok=False).stderr


@pytest.mark.parametrize("name", ["pairs-dev", "pairs-dev.jsonl", "eval/pairs-dev.jsonl"])
def test_a_shipped_set_is_found_by_name_from_any_folder(user, name):
    assert user.json("eval", "--pairs", name) == user.json("eval", "--pairs", ROOT / "eval/pairs-dev.jsonl")


def test_an_unknown_name_lists_the_shipped_sets(user):
    assert "eval-second" in user.run("eval", "nothing.jsonl", ok=False).stderr


def test_labelled_examples_may_come_through_a_pipe(user):
    reading, writing = os.pipe()
    os.write(writing, b'{"a": "No emoji", "b": "Never use emoji", "relation": "same"}\n')
    os.close(writing)
    with open(reading):
        assert user.json("eval", "--pairs", f"/dev/fd/{reading}")["paraphrases"] == 1
