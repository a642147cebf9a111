"""Providers as they really fail: a small context, a daily quota, a refused account and a model that is too weak."""

import json
import os
from types import SimpleNamespace

import httpx
import pytest
import respx

from reflection_guard.chat.notices import Notices
from reflection_guard.critic.turns import CriticAnswer, Fates
from reflection_guard.learning.adoption.statements import Picks
from reflection_guard.learning.judges.answers import BatchAnswer
from reflection_guard.llm.model import Fault, ModelError, Request
from reflection_guard.llm.models import Models
from reflection_guard.llm.providers.gemini import Gemini
from reflection_guard.llm.providers.openai import OpenAICompatible
from reflection_guard.proposals.answers import ChangeAnswer, FurtherExamples, TriageAnswer
from reflection_guard.records import CRITIC, Exchange
from reflection_guard.settings import Settings
from tests.fakes.models import OK, data_in, judging, verdict
from tests.support import DASHES, teach, work_off

BASE = "http://127.0.0.1:9"
FIRST, SECOND = Settings().gemini_models
GEMINI = {"gemini_base_url": BASE, "gemini_api_key": "the-key", "model_retries": 0}
JUDGE = judging(lambda turn, lessons: verdict("No em dashes") if "em dashes" in turn["user"] else OK)


def size(asked):
    return sum(len(message["content"]) for message in asked["messages"]) // 4


def endpoint(server):
    return {"openai_base_url": f"{server.url}/v1", "model_retries": 0}


def set_up(user, settings):
    user.env |= {f"REFLECTION_GUARD_{name.upper()}": str(value) for name, value in settings.items()}


async def arrive(learner, count, *more):
    turns = [{"assistant": "Here it is. " * 50, "user": f"Thanks. What is in chapter {n}?"} for n in range(count)]
    now = learner.store.now()
    learner.store.inbox.add([Exchange(id=os.urandom(8).hex(), time=now, **turn) for turn in (*turns, *more)])
    await work_off(learner)


def told_in_the_chat(store):
    notices = Notices(store, Settings(notices=False), lambda: None)
    notices.update()
    return [line for session in "abc" if (line := notices.take(session, None))]


@pytest.fixture
def ollama(model_server):
    """Past its context it has lost our instructions, and calls every turn fine."""
    model_server.context = 4096
    model_server.count = lambda asked: min(model_server.context, size(asked))
    model_server.script = lambda asked: (
        "Hm" if "<data>" not in asked.prompt else (JUDGE if size(asked) <= model_server.context else judging())(asked)
    )
    return model_server


async def test_a_cut_request_is_sent_again_in_parts_and_the_owner_is_told_the_setting(learner_with, store, ollama):
    await arrive(learner_with(**endpoint(ollama)), 19, DASHES)
    assert [(one.judge, one.lessons) for one in store.corrections.all()] == [("openai", ["L1"])]
    assert not store.inbox.hosts()
    (line,) = told_in_the_chat(store)
    assert "4,096 tokens" in line and "OLLAMA_CONTEXT_LENGTH" in line


def test_doctor_fails_until_the_context_has_been_raised(user, ollama):
    set_up(user, endpoint(ollama))
    rows = [{"assistant": "Here it is. " * 99, "user": f"What is in chapter {n}?"} for n in range(20)]
    user.run("learn", user.file("rows.jsonl", rows), "--yes")
    assert "OLLAMA_CONTEXT_LENGTH" in user.run("doctor", ok=False).stdout
    ollama.context = 32_768
    assert "OLLAMA_CONTEXT_LENGTH" not in user.run("doctor").stdout


@pytest.mark.parametrize(
    ("count", "is_cut"),
    [
        (lambda asked: min(3000, size(asked)), True),
        (lambda asked: min(2051, size(asked)), True),
        (lambda asked: 100, False),
        (lambda asked: 1500, False),
        (lambda asked: size(asked) - 8000 * asked["messages"][0]["content"].startswith("system"), False),
        (lambda asked: size(asked) - 10_001 + 8192, False),
    ],
    ids=["an odd context", "half a context", "a constant", "a large constant", "uncached tokens", "a round count"],
)
async def test_only_a_count_that_stops_growing_shows_a_cut(model_server, count, is_cut):
    model_server.count = count
    asking = OpenAICompatible(Settings(**endpoint(model_server))).complete(Request("system", "word" * 10_000, "judge"))
    if is_cut:
        with pytest.raises(ModelError) as raised:
            await asking
        assert raised.value.code == Fault.CUT and not raised.value.outage
    else:
        assert (await asking).text == "Done."


async def test_a_server_that_refuses_a_long_request_is_taken_for_one_that_cuts():
    refusal = {"error": {"code": 400, "type": "exceed_context_size_error", "n_ctx": 4096}}
    with respx.mock(base_url=BASE) as mock, pytest.raises(ModelError, match=r"4,096 tokens.*--ctx-size"):
        mock.post().respond(400, json=refusal)
        await OpenAICompatible(Settings(openai_base_url=BASE, openai_model="m")).complete(Request("", "hi", "judge"))


@pytest.mark.parametrize(("refuses", "with_a_schema"), [(False, [True, True]), (True, [True, False, False])])
async def test_structured_output_is_used_until_it_is_refused(model_server, refuses, with_a_schema):
    model_server.script = lambda asked: 400 if refuses and "response_format" in asked else "{}"
    model = OpenAICompatible(Settings(**endpoint(model_server)))
    for _ in range(2):
        await model.complete(Request("system", "prompt", "triage", TriageAnswer))
    assert ["response_format" in asked for asked in model_server.requests] == with_a_schema
    assert "stop" in model_server.requests[0]["response_format"]["json_schema"]["schema"]["required"]


class FreeGemini:
    """Each model answers `daily` requests, or fails as `failing` says."""

    def __init__(self):
        self.daily = 10
        self.failing = {}
        self.asked = []
        self.answered = []

    def __call__(self, request):
        model = request.url.path.rpartition("/")[2].partition(":")[0]
        body = json.loads(request.content)
        self.asked.append((model, body))
        if model in self.failing:
            code, status = self.failing[model]
            return httpx.Response(code, json={"error": {"code": code, "status": status, "message": "No."}})
        if sum(name == model for name, _ in self.answered) >= self.daily:
            violation = {"quotaId": "GenerateRequestsPerDayPerProjectPerModel-FreeTier"}
            details = [{"violations": [violation]}, {"retryDelay": "12s"}]
            return httpx.Response(429, json={"error": {"code": 429, "message": "Quota", "details": details}})
        prompt = body["contents"][0]["parts"][0]["text"]
        self.answered.append((model, prompt))
        text = json.dumps(JUDGE(SimpleNamespace(prompt=prompt))) if "<data>" in prompt else "OK"
        usage = {"promptTokenCount": 1000, "candidatesTokenCount": 100}
        return httpx.Response(
            200, json={"candidates": [{"content": {"parts": [{"text": text}]}}], "usageMetadata": usage}
        )


@pytest.fixture
def gemini():
    with respx.mock(base_url=BASE) as mock:
        mock.post().mock(side_effect=(fake := FreeGemini()))
        yield fake


async def test_a_spent_or_overloaded_model_gives_way_to_the_next(learner_with, store, gemini):
    gemini.daily = 2
    gemini.failing = {FIRST: (503, "UNAVAILABLE")}
    await teach(learner_with(**GEMINI), "Thanks")
    gemini.failing = {}
    await teach(learner_with(**GEMINI), "Thanks", "Thanks")
    gemini.answered = gemini.answered[1:]
    await teach(learner_with(**GEMINI), "Thanks")
    await teach(learner_with(**GEMINI), "Thanks")  # a restart does not forget which one is spent
    assert [model for model, _ in gemini.asked] == [FIRST, SECOND, FIRST, FIRST, FIRST, SECOND, SECOND]
    assert all(usage.cost for usage in store.usage.all())
    assert all(body["generationConfig"]["thinkingConfig"] for _, body in gemini.asked)


@pytest.mark.slow
async def test_twenty_requests_a_day_are_enough(learner_with, store, clock, gemini):
    await teach(learner_with(**GEMINI), *["Thanks"] * 21)
    assert len(gemini.asked) == 22 and "daily quota of gemini is spent" in told_in_the_chat(store)[0]
    learner = learner_with(**GEMINI)
    await arrive(learner, 30, DASHES)
    assert len(gemini.asked) == 22  # it rests, also after a restart

    clock.now = learner.models.providers[0].health.rests_until + 1
    gemini.answered.clear()
    await work_off(learner)
    assert "em dashes" in gemini.answered[0][1] and store.corrections.all()[0].judge == "gemini"
    gemini.answered = gemini.answered[:2]
    for _ in range(10):
        clock.now += 700
        await arrive(learner, 10)
    assert [len(data_in(prompt)["turns"]) for _, prompt in gemini.answered[2:]] == [20] * 5

    (model,) = learner.models.providers
    with pytest.raises(ModelError, match="kept for corrections"):
        for _ in range(20):
            await model.complete(Request("", "a turn", CRITIC))
    assert learner.models.quota() == (20, 10) and not learner.models.ready(CRITIC)
    await arrive(learner, 0, DASHES)
    assert "em dashes" in gemini.answered[10][1]


def test_doctor_names_a_spent_quota_and_ends_the_rest_once_it_is_raised(user, store, gemini):
    set_up(user, GEMINI)
    gemini.daily = 0
    assert "midnight Pacific" in user.run("doctor", ok=False).stdout
    models = Models(Settings(**GEMINI), store)
    assert not models.ready()
    gemini.daily = 1000
    assert f"ok    A test request to gemini ({FIRST})" in user.run("doctor").stdout and models.ready()


@pytest.mark.parametrize(("status", "calls"), [("FAILED_PRECONDITION", 1), ("INVALID_ARGUMENT", 3)])
async def test_a_400_for_the_whole_account_rests_the_model_and_is_told(learner_with, store, gemini, status, calls):
    gemini.failing = dict.fromkeys((FIRST, SECOND), (400, status))
    await arrive(learner_with(**GEMINI), 19, DASHES)
    assert len(gemini.asked) == calls and store.inbox.count("provisional") == 20
    (line,) = told_in_the_chat(store)
    assert "gemini can't be used" in line and "No." in line


def test_doctor_names_a_refused_account(user, gemini):
    set_up(user, GEMINI)
    gemini.failing = {FIRST: (400, "FAILED_PRECONDITION")}
    assert "billing and its region" in user.run("doctor", ok=False).stdout


MADE_UP = {"verdicts": [verdict("Be nice always") | {"turn": "string", "quote": "string"}]}


@pytest.mark.parametrize("answer", ["I am a helpful assistant.", MADE_UP])
async def test_a_model_whose_answers_are_never_usable_rests(learner_with, store, model_server, answer):
    model_server.script = lambda asked: answer
    learner = learner_with(**endpoint(model_server))
    await arrive(learner, 19, DASHES)
    await arrive(learner, 19, DASHES)
    assert len(model_server.requests) == 8 and store.corrections.all()[0].judge == "local"
    (line,) = told_in_the_chat(store)
    assert "None of the last 8 answers of openai was usable" in line


def test_doctor_tries_each_model_once_and_says_ok_only_of_what_it_checked(user, model_server):
    set_up(user, endpoint(model_server))
    for _ in range(4):
        assert "is not usable" in user.run("doctor", ok=False).stdout
    model_server.script = JUDGE
    told = user.run("doctor", ok=False).stdout
    assert "FAIL  Usable answers of openai: 1 of the last 5" in told and len(model_server.requests) == 5
    assert "note  Judge:" in told and "note  The daemon is not running" in told
    checks = json.loads(user.run("doctor", "--json", ok=False).stdout)["checks"]
    assert {(check["ok"], check["checked"]) for check in checks} == {(True, True), (True, False), (False, True)}


@pytest.mark.parametrize(
    "shape", [BatchAnswer, TriageAnswer, ChangeAnswer, FurtherExamples, CriticAnswer, Fates, Picks]
)
async def test_gemini_is_told_that_every_field_of_an_answer_is_required(gemini, shape):
    await Gemini(Settings(**GEMINI)).complete(Request("system", "prompt", "judge", shape))
    assert set(gemini.asked[0][1]["generationConfig"]["responseSchema"]["required"]) == set(shape.model_fields)
