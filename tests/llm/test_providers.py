import json
from types import SimpleNamespace

import httpx
import pytest
import respx

from reflection_guard.llm.model import Request
from reflection_guard.llm.providers.gemini import Gemini
from reflection_guard.llm.providers.openai import OpenAICompatible
from reflection_guard.settings import Settings
from tests.fakes.models import OK, judging, verdict
from tests.support import DASHES, teach, work_off

BASE = "http://127.0.0.1:9"
SUBTLE = {"assistant": "Here you are.", "user": "Great, thanks! What's next?"}  # only the scripted model objects


def answer(text):
    content = {"role": "model", "parts": [{"text": text if isinstance(text, str) else json.dumps(text)}]}
    usage = {"promptTokenCount": 1000, "candidatesTokenCount": 100}
    return httpx.Response(
        200, json={"candidates": [{"content": content, "finishReason": "STOP"}], "usageMetadata": usage}
    )


def corrections_all(request):
    prompt = json.loads(request.content)["contents"][0]["parts"][0]["text"]
    return answer(judging(lambda turn, lessons: verdict())(SimpleNamespace(prompt=prompt)))


def error(code, message="no"):
    return httpx.Response(code, json={"error": {"code": code, "message": message, "status": "X"}})


@pytest.fixture
def gemini(learner_with):
    with respx.mock(base_url=BASE, assert_all_called=False) as mock:
        routes = [mock.post(path__regex=f"/models/{name}:generateContent") for name in Settings().gemini_models]
        yield learner_with(Gemini(Settings(gemini_base_url=BASE, gemini_api_key="the-key"))), *routes


async def test_a_good_answer_is_asked_for_by_schema_and_priced(gemini, store):
    learner, first, _ = gemini
    first.mock(return_value=answer(verdict()))
    await teach(learner, SUBTLE)
    request = first.calls[0].request
    assert request.headers["x-goog-api-key"] == "the-key" and "responseSchema" in request.content.decode()
    assert store.corrections.all()[0].judge == "gemini" and store.usage.all()[0].cost == pytest.approx(0.00055)


@pytest.mark.parametrize("hiccup", [error(429), error(500), httpx.ReadTimeout("slow"), answer('{"label": "CORR')])
async def test_a_hiccup_or_a_broken_answer_is_mended_at_once(gemini, store, hiccup):
    learner, first, _ = gemini
    first.mock(side_effect=[hiccup, answer(verdict())])
    await teach(learner, SUBTLE)
    assert first.call_count == 2 and store.corrections.all()[0].judge == "gemini"


async def test_a_retired_model_is_passed_over_for_good(gemini, store):
    learner, first, second = gemini
    first.mock(return_value=error(404))
    second.mock(return_value=answer(verdict()))
    await teach(learner, SUBTLE, SUBTLE)
    assert (first.call_count, store.corrections.count()) == (1, 2)


@pytest.mark.parametrize(
    "failure",
    [
        error(429),
        error(500),
        httpx.ReadTimeout("slow"),
        error(400, "API key not valid: the-key"),
        error(403),
        error(404),
        httpx.Response(200, json={"promptFeedback": {"blockReason": "SAFETY"}}),
        answer(""),
        answer("{broken"),
        httpx.Response(200, text="<html>"),
    ],
)
async def test_no_exchange_is_lost_while_gemini_fails_for_an_hour(gemini, store, clock, failure):
    learner, *routes = gemini
    for route in routes:
        route.mock(side_effect=failure) if isinstance(failure, Exception) else route.mock(return_value=failure)
    await teach(learner, DASHES, SUBTLE)
    assert [c.judge for c in store.corrections.all()] == ["local"] and store.inbox.count("provisional") == 2
    assert "the-key" not in str(store.recall_all("trouble "))

    clock.days(1 / 24)
    learner.models.providers[0]._rest_until = 0
    routes[0].mock(side_effect=corrections_all)
    await work_off(learner)
    assert [c.judge for c in store.corrections.all()] == ["gemini"] * 2 and store.inbox.count("provisional") == 0


async def test_an_openai_endpoint_is_asked_for_its_model_and_retried(learner_with, store, model_server):
    answers = [503, f"<think>{{hm}}</think>Sure:\n```json\n{json.dumps(verdict())}\n```", OK]
    model_server.script = lambda asked: answers.pop(0)
    await teach(learner_with(OpenAICompatible(Settings(openai_base_url=f"{model_server.url}/v1"))), SUBTLE, SUBTLE)
    assert model_server.requests[0]["model"] == "m" and [c.judge for c in store.corrections.all()] == ["openai"]


async def test_a_key_that_was_pasted_with_its_line_break_works(model_server):
    model_server.script = lambda asked: "OK"
    settings = Settings(openai_base_url=f"{model_server.url}/v1", openai_api_key="the-key\n", model_retries=0)
    assert (await OpenAICompatible(settings).complete(Request("Answer.", "Say OK.", "check"))).text == "OK"
