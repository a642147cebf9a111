"""What each provider makes of a refusal, an odd answer and a bill."""

import asyncio

import httpx
import pytest
import respx

from reflection_guard.llm.model import ModelError, Request
from reflection_guard.llm.providers import seconds_to_wait
from reflection_guard.llm.providers.gemini import Gemini
from reflection_guard.llm.providers.openai import OpenAICompatible
from reflection_guard.proposals import builders
from reflection_guard.records import Proposal
from reflection_guard.settings import Settings
from tests.fakes.models import Scripted
from tests.support import fake_agent

BASE, ASK = "http://127.0.0.1:9", Request("system", "prompt", "judge")
PROPOSAL = Proposal(id="P1", time=1, lesson="Use pnpm", plan="Block npm.", stop=["npm ci"], allow=["pnpm i"])


def reply(content="hi", reason="stop", **usage):
    """In both providers' shapes."""
    candidate = {
        "content": {"parts": [{"text": str(content)}]},
        "finishReason": {"length": "MAX_TOKENS"}.get(reason, "STOP"),
    }
    choice = {"message": {"content": content}, "finish_reason": reason}
    return httpx.Response(200, json={"candidates": [candidate], "choices": [choice], "usage": usage})


def busy(seconds):
    return httpx.Response(429, headers={"Retry-After": str(seconds)}, json={"error": {"message": "slow down"}})


def gemini():
    return Gemini(Settings(gemini_base_url=BASE, gemini_api_key="the-key"))


def openai():
    return OpenAICompatible(Settings(openai_model="m", openai_base_url=BASE))


@pytest.fixture
def route():
    with respx.mock(base_url=BASE) as mock:
        yield mock.post()


@pytest.fixture
def waits(monkeypatch):
    async def sleep(seconds):
        waits.append(seconds)

    waits = []
    monkeypatch.setattr(asyncio, "sleep", sleep)
    return waits


@pytest.mark.parametrize("provider", [gemini, openai])
async def test_a_short_wait_is_kept_and_a_long_one_is_reported(route, waits, provider):
    route.side_effect = [busy(20), reply(), busy(3600)]
    assert (await provider().complete(ASK)).text == "hi"
    with pytest.raises(ModelError, match="3600 seconds") as raised:
        await provider().complete(ASK)
    assert (waits, raised.value.retry_after) == ([20], 3600)


async def test_gemini_names_its_wait_in_the_body(route, waits):
    details = [{"@type": "QuotaFailure"}, {"@type": "RetryInfo", "retryDelay": "20s"}]
    route.side_effect = [httpx.Response(429, json={"error": {"code": 429, "details": details}}), reply()]
    await gemini().complete(ASK)
    assert waits == [20]


def test_a_wait_may_be_a_date_or_nonsense():
    assert seconds_to_wait("Wed, 21 Oct 2015 07:28:00 GMT") == 0 < seconds_to_wait("Fri, 01 Jan 2100 00:00:00 GMT")
    assert [seconds_to_wait(given) for given in (None, "soon", "nan")] == [None] * 3


@pytest.mark.parametrize(
    ("provider", "response", "cause"),
    [
        (gemini, reply(reason="length"), "MAX_TOKENS"),
        (openai, reply(reason="length"), "length"),
        (openai, httpx.Response(200, json={"error": {"code": 400, "message": "too many tokens"}}), "too many tokens"),
        (openai, httpx.Response(200, json={"error": "no model is loaded"}), "no model is loaded"),
    ],
)
async def test_a_failure_sent_as_200_is_named_and_is_no_outage(route, provider, response, cause):
    route.return_value = response
    with pytest.raises(ModelError, match=cause) as raised:
        await provider().complete(ASK)
    assert not raised.value.outage


async def test_content_as_a_list_and_a_reported_cost_are_read(route):
    route.return_value = reply([{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "hi"}], cost=0.25)
    completion = await openai().complete(ASK)
    assert (completion.text, completion.cost) == ("hi", 0.25)


@pytest.mark.parametrize("provider", [gemini, openai])
async def test_patience_lengthens_the_time_out(route, provider):
    route.return_value = reply()
    await provider().complete(Request("", "prompt", "judge", patience=3))
    assert route.calls[0].request.extensions["timeout"]["read"] == 3 * Settings().model_timeout


@pytest.mark.slow
async def test_an_agents_own_bill_stops_a_build_at_the_ceiling(tmp_path):
    settings = Settings(agent_command=fake_agent("bills", tmp_path / "report"), build_dollars=1, build_attempts=5)
    built = await builders.by_agent(builders.Job(PROPOSAL, settings, lambda step: None))
    assert (built.outcome.reason, built.outcome.cost) == ("spend", 1.5) and "build_dollars" not in built.builder


@pytest.mark.parametrize("cost", [None, 0.0])
async def test_a_build_says_when_its_ceiling_cannot_bind(cost):
    job = builders.Job(PROPOSAL, Settings(), lambda step: None)
    built = await builders.by_model(job, Scripted("nothing", cost=cost))
    assert ("build_dollars can't bind" in built.builder) == (cost is None)
