import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reflection_guard.llm.model import ModelError, Request
from reflection_guard.reasoning import LENIENT, STRICT, Budget, Critique, Run, reflect
from reflection_guard.reasoning.loop import STRATEGIES, Task
from tests.fakes.models import Scripted


async def by_its_number(run, draft):
    """The draft "7" scores 7, and "7!" is invalid too."""
    return Critique(float(draft.strip("!- ")), f"wrong in {draft}", "do better", valid="!" not in draft)


async def loop(model, **options):
    return await reflect(lambda run: run.ask(model, Request("", run.feedback, "test")), by_its_number, **options)


@pytest.mark.parametrize(("options", "answers", "reason", "attempts", "best"), [
    ({}, ["3", "8"], "passed", 2, "8"),
    ({"pass_mark": LENIENT}, ["6"], "passed", 1, "6"),
    ({"pass_mark": STRICT}, ["8", "9"], "passed", 2, "9"),
    ({"trigger": "always"}, ["9", "2"], "passed", 2, "9"),
    ({"trigger": "error"}, [ModelError("blip"), "1!"], "accepted", 2, "1!"),
    ({"trigger": "validation"}, ["9!", "2"], "accepted", 2, "2"),
    ({}, ["3", "3"], "repeated", 2, "3"),
    ({}, ["3", ModelError("refused key", fatal=True)], "fatal", 2, "3"),
    ({}, ["3", "5", "4"], "attempts", 3, "5"),
    ({"budget": Budget(calls=1)}, ["3"], "calls", 1, "3"),
    ({"budget": Budget(tokens=15)}, ["3", "4"], "tokens", 2, "4"),
    ({"budget": Budget(spend=0.5)}, ["3"], "spend", 1, "3"),
    ({"budget": Budget(seconds=0.3)}, ["3", lambda request: asyncio.sleep(600)], "time", 1, "3"),
])  # fmt: skip
async def test_each_trigger_ceiling_and_reason(options, answers, reason, attempts, best):
    outcome = await loop(Scripted(*answers, cost=0.5), **options)
    assert (outcome.reason, len(outcome.attempts), outcome.best.output) == (reason, attempts, best)


async def test_critiques_feed_the_next_attempt_and_every_step_is_reported():
    model, steps = Scripted("1", "2", "9"), []
    await loop(model, on_step=steps.append)
    assert "wrong in 1" in model.requests[2].prompt and "wrong in 2" in model.requests[2].prompt
    assert [step.what for step in steps] == ["call", "attempt"] * 3 + ["stopped"]


@pytest.mark.parametrize(("name", "answers", "last_prompt_has", "reason"), [
    ("cot", ["5"], ["step by step"], "done"),
    ("reflexion", ["5", "9"], ["wrong in 5"], "passed"),
    ("tot", ["2", "6", "2", "9"], ["Extend", "wrong in 6"], "passed"),
    ("rewoo", ["- a\n- b", "clause a", "clause b", "9"], ["clause a", "clause b"], "passed"),
    ("got", ["2", "6", "4", "9"], ["Merge", "wrong in 6", "wrong in 4"], "passed"),
])  # fmt: skip
async def test_each_strategy(name, answers, last_prompt_has, reason):
    model = Scripted(*answers)
    outcome = await Run(by_its_number, budget=Budget(4)).follow(
        lambda run: STRATEGIES[name](run, Task(model, Request("", "", "t")))
    )
    assert (outcome.reason, outcome.calls) == (reason, len(answers))
    assert all(words in model.requests[-1].prompt for words in last_prompt_has)


@given(
    st.sampled_from(sorted(STRATEGIES)),
    st.builds(Budget, st.integers(0, 6), st.integers(0, 9), st.integers(0, 90), st.integers(0, 9)),
    st.lists(st.sampled_from(["1", "2!", "- 3", "7", "9", ModelError("blip")]), min_size=1),
)
def test_no_run_starts_a_call_past_a_ceiling(name, budget, answers):
    run, script = Run(by_its_number, budget=budget), Scripted(*answers, cost=1.0)

    class Watched:
        name, tokens, cost = "watched", 0, 0

        async def complete(self, request):
            assert len(script.requests) < budget.calls and self.tokens < budget.tokens and self.cost < budget.spend
            assert len(run.outcome.attempts) < budget.attempts
            completion = await script.complete(request)
            self.tokens, self.cost = self.tokens + 10, self.cost + 1
            return completion

    outcome = asyncio.run(run.follow(lambda run: STRATEGIES[name](run, Task(Watched(), Request("", "", "t")))))
    assert len(outcome.attempts) <= budget.attempts
