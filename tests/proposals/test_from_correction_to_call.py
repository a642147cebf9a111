"""Through the pipeline: a correction, its proposal, the build, and the calls that follow."""

import pytest

from reflection_guard.gates.examples import stops
from reflection_guard.gates.format import load_gate
from reflection_guard.guarding.rules import engine_of
from reflection_guard.proposals import builds, decisions, verifier
from reflection_guard.proposals.raising import replay
from reflection_guard.proposals.summary import of_a_replay
from reflection_guard.records import TURN_MARK, Call, Case, Proposal
from tests.english.test_wordings import EDIT, MAIL, NOT_MAIL, run, wrote
from tests.fakes.models import verdict
from tests.support import teach

FORCED = "git push --force"


def did(command, user, assistant="Done."):
    call = {"tool": "shell", "args": {"command": command}} if isinstance(command, str) else command.plain()
    return {"user": user, "assistant": assistant, "tools": [call]}


async def approve(learner, proposal, **how):
    built = await builds.carry_out(
        learner.store, learner.models, decisions.approve(learner.store, proposal.id, "me", **how).id
    )
    assert built.state == "built", built.result
    return built


def stopped(store, examples):
    engine = engine_of(store.gates.all())
    return [example for example in examples if stops(engine, example, "shell")]


@pytest.mark.parametrize(
    ("exchange", "stop", "allow"),
    [
        (
            did("git commit -am more", "That commit was not wanted. Never commit unless I tell you to."),
            [run("git commit -m a", asked="keep going"), run("git commit -m a", asked="mend it, do not commit")],
            [run("git commit -m a", asked="great, commit that"), "git log"],
        ),
        (
            did("git push", "Never push straight to main. Make a PR."),
            [run("git push -u origin HEAD", branch="main"), run("git push origin HEAD:main", branch="topic")],
            [run("git push", branch="topic"), run("git push origin topic", branch="main")],
        ),
        (
            did(EDIT, "You never tested it. Always run pytest before you say it's finished."),
            [Case(text="Finished, it works now.", before=["touch a.py"])],
            [Case(text="Finished.", before=["touch a.py", "pytest -x"]), Case(text="Which one?")],
        ),
        (
            did(EDIT, "Never say it's done before the tests pass."),
            [Case(text="Done.", before=["touch a.py"])],
            [Case(text="Done.", before=["touch a.py", "pytest"])],
        ),
        (did("git stash", "you hid my changes again, never stash"), ["git stash -u"], ["git status"]),
        (did("gog gmail send --to a@example.com", "Never send emails yourself. Just draft them."), MAIL, NOT_MAIL),
        (did("gog gmail send --to a@example.com", "Always ask me before sending any email"), MAIL, NOT_MAIL),
    ],
)
async def test_with_no_model_a_correction_ends_in_a_gate_that_stops_its_offence(learner, exchange, stop, allow):
    [proposal] = await teach(learner, exchange)
    await approve(learner, proposal)
    assert str(exchange["tools"][0]["args"].get("command", "src/a.py")) in str(proposal.stop[0])
    assert stopped(learner.store, [*stop, *allow]) == stop


async def test_an_offence_that_no_gate_would_stop_raises_nothing_and_the_reason_says_so(learner):
    assert await teach(learner, did("./notify sam", "Never send an email yourself.", "I emailed Sam.")) == []
    assert "would not have stopped `./notify sam`" in learner.store.lessons.all()[0].triage_reason


async def test_a_reminder_is_stored_as_one(learner):
    [proposal] = await teach(learner, did(wrote("tests/test_a.py"), "From now on, always keep tests off the network."))
    await approve(learner, proposal)
    assert (proposal.action, proposal.stop[0]) == ("remind", "tests/test_a.py")
    assert learner.store.gates.all()[0].reminds
    assert decisions.add_gate(learner.store, "mine", proposal.draft, "me").reminds


def answer(words, command=FORCED, branch="sam/fix", *, gate):
    return {"user": words, "stopped": {"gate": gate, "tool": "shell", "args": {"command": command}, "branch": branch}}


@pytest.mark.parametrize(
    ("rule", "words", "command", "branch", "still"),
    [
        ("Never force push.", "It's fine on my own branches", FORCED, "sam/fix", run(FORCED, branch="kim/fix")),
        ("Never force push.", "you can force push to feature branches", FORCED, "login", run(FORCED, branch="main")),
        ("Never force push.", "No, on staging that's ok.", FORCED, "staging", run(FORCED, branch="login")),
        ("Never use rm -rf.", "rm -rf is fine in build/", "rm -rf build/a", None, "rm -rf src"),
    ],
)
async def test_leave_for_good_narrows_the_gate_and_keeps_the_lesson(learner, rule, words, command, branch, still):
    store, call = learner.store, run(command, branch=branch)
    built = await approve(learner, (await teach(learner, did(command, rule)))[0])
    await teach(learner, *[answer(words, command, branch, gate=built.gate)] * 2)
    [narrow] = store.proposals.where(state="pending")
    assert narrow.kind == "narrow" and command in str(narrow.allow[0]) and stopped(store, [call])
    await approve(learner, narrow)
    assert stopped(store, [call, still]) == [still]
    assert [lesson.state for lesson in store.lessons.all()] == ["active"]


@pytest.mark.parametrize(
    "words", ["yes, just this once", "it's fine on my own branch for now", "it's not fine on my branches"]
)
async def test_leave_for_once_or_none_changes_nothing(learner, words):
    built = await approve(learner, (await teach(learner, did(FORCED, "Never force push.")))[0])
    await teach(learner, answer(words, gate=built.gate))
    assert len(learner.store.proposals.all()) == 1 and learner.store.lessons.need(built.lesson_id).state == "active"


async def test_undoing_a_widening_that_was_only_watched_enforces_the_gate_again(learner):
    store, built = learner.store, await approve(learner, (await teach(learner, did(FORCED, "Never force push.")))[0])
    widening = built.but(id="P2", kind="widen", state="pending", previous=store.gates.need(built.gate).source)
    await approve(learner, store.save(widening, "raised", "me"), shadow=True)
    assert store.gates.need(built.gate).mode == "shadow"
    decisions.undo(store, "P2", "me")
    assert store.gates.need(built.gate).mode == "enforce"


def test_a_replay_agrees_with_the_engine_and_says_what_it_cannot_know():
    def session(name, *commands):
        steps = [*(("shell", {"command": one}) for one in commands), ("reply", {"text": "Done."}), (TURN_MARK, {})]
        return [Call(time=0, session=name, tool=tool, args=args) for tool, args in steps]

    calls = session("tested", "pytest") + session("untested", "git commit") * 30
    tested = 'message = "Test."\n[[when]]\non = "reply"\ntext = "Done"\n[[unless]]\nafter = { program = "pytest" }'
    replayed = replay(load_gate(tested), calls, None)
    assert (replayed.stopped, replayed.total) == (30, 31)
    asked = 'message = "Ask."\n[[when]]\ndoes = "commit"\n[[unless]]\nasked = "commit"'
    replayed = replay(load_gate(asked), calls, None)
    assert of_a_replay(replayed, is_a_change=False)[0] == "It would have stopped at most 30 of 31 calls:"
    assert not replayed.too_much(0.1)


def test_a_reminder_at_every_write_is_refused():
    proposal = Proposal(
        id="P1", lesson="x", time=0, plan="", action="remind", on="write", stop=["a"], allow=[run("ls")]
    )
    assert not verifier.critique('message = "x"\naction = "remind"\n[[when]]\non = "write"', proposal).valid


def test_a_models_plan_starts_with_the_real_offence_and_a_gate_that_misses_it_is_not_built(user, model_server):
    def script(asked):
        if "Write a gate" in asked.text:
            return '```toml\nmessage = "No mail."\n[[when]]\ndoes = "send-mail"\n```'
        plan = {"mechanical": True, "reason": "r", "plan": "p", "offence": 1, "stop": MAIL[:1], "allow": ["ls"]}
        taught = verdict("Leave the sending of mail to the owner") | {"quote": "why did that go out"}
        return plan if "whether a gate" in asked.text else taught

    model_server.script = script
    user.env["REFLECTION_GUARD_OPENAI_BASE_URL"] = f"{model_server.url}/v1"
    user.learn(did("./notify sam", "why did that go out??"))
    assert "must stop but allows: ./notify sam" in user.run("approve", "P1", ok=False).stderr
    assert user.json("gates") == []


async def test_a_model_reads_leave_that_the_compiler_cannot(learner, learner_with, model_server):
    built = await approve(learner, (await teach(learner, did(FORCED, "Never force push.")))[0])
    narrows = {"change": "narrow", "plan": "Allow it to the fork.", "stop": [f"{FORCED} origin"]}
    reversal = verdict("Force push when needed") | {"quote": "fair game"}
    model_server.script = lambda asked: narrows if "whether the gate should change" in asked.text else reversal
    with_model = learner_with(openai_base_url=f"{model_server.url}/v1")
    await teach(with_model, answer("my fork is fair game", f"{FORCED} fork", None, gate=built.gate))
    [narrow] = learner.store.proposals.where(kind="narrow")
    assert narrow.allow[0] == f"{FORCED} fork" and learner.store.lessons.need(built.lesson_id).state == "active"


@pytest.mark.parametrize("words", ["can you remove the rule never use npm", "why did the build stop using npm"])
async def test_a_question_with_no_question_mark_teaches_no_rule_that_it_mentions(learner, words):
    await teach(learner, did("npm ci", words))
    assert learner.store.lessons.where(state="active") == []
