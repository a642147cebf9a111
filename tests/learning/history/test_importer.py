"""History beside what was learnt live, and beside what the owner decided."""

from reflection_guard.hosts.conversation import LOGGED
from reflection_guard.learning.history.importer import Importer, judged_locally
from reflection_guard.learning.lessons import editing, vetting
from reflection_guard.privacy.forgetting import forget
from reflection_guard.records import Exchange
from tests.fakes.models import OK, Scripted, judging, verdict
from tests.support import teach, work_off


def logged(store, *texts):
    return [Exchange(id=f"{LOGGED}{n}", time=store.now(), user=text, assistant="Done.") for n, text in enumerate(texts)]


async def test_a_rejudge_neither_lifts_a_pinned_lesson_nor_brings_back_a_dropped_one(learner, learner_with, store):
    history = logged(store, "Never run sudo.", "Never force push.", "Thanks, carry on.")
    await Importer(learner).learn(history)
    editing.pin(store, "L1", "me")
    vetting.drop(store, "L2", "me")
    answers = {"Never force push.": verdict("Keep the history linear"), "Thanks, carry on.": OK | {"withdraws": ["L1"]}}
    model = Scripted(judging(lambda turn, _: answers.get(turn["user"], OK)))
    await Importer(learner_with(model), rejudge=True).learn([*history, *judged_locally(store)])
    assert model.requests and [lesson.state for lesson in store.lessons.all()] == ["active", "withdrawn"]


async def test_a_turn_that_waits_for_its_batch_or_was_forgotten_is_not_learnt_from_its_transcript(learner_with, store):
    learner = learner_with(Scripted(judging(lambda turn, _: verdict(f"Mind {turn['user']}"))))
    await teach(learner, "secret.txt")
    forget(store, "C1", "me")
    store.inbox.add([Exchange(id="live", time=store.now(), user="Great, thanks! Now add a footer.")])
    await work_off(learner)
    await Importer(learner).learn(logged(store, "secret.txt", "Great, thanks! Now add a footer."))
    assert not store.corrections.all() and store.inbox.count("batched") == 1


async def test_a_model_that_never_answers_sensibly_is_soon_asked_no_more(learner_with, store):
    importer = Importer(learner_with(model := Scripted("I would rather chat.")))
    await importer.learn(logged(store, *["ok"] * 120))
    assert len(model.requests) < 40 and importer.tally.model_failures == 120


async def test_boilerplate_in_history_is_taken_back_without_a_model(learner, store):
    preamble = "Never rename the branch. " + "The desktop app made this workspace, and may make others like it. " * 3
    await Importer(learner).learn(logged(store, f"{preamble}\nAdd a footer.", f"{preamble}\nAdd a menu."))
    assert store.lessons.count(state="active") == 1
    await Importer(learner).learn(logged(store, "", "", f"{preamble}\nAdd a header.")[2:])
    assert not store.lessons.count(state="active") and not store.inbox.hosts()
