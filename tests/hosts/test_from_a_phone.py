"""The owner runs it all from Discord and the real gateway's chat. After `install`, no terminal is used."""

import html
import json
import re
import subprocess
from types import SimpleNamespace

import pytest

from reflection_guard.hosts.conversation import text_of
from tests.fakes.discord import STRANGER, FakeDiscord
from tests.fakes.models import IS_TRIAGE, OK, ModelServer, Use, judging, verdict
from tests.fakes.telegram import GUEST, FakeTelegram
from tests.hosts import real
from tests.support import COMMAND, User, clean_environment, until

LESSONS = {"use pnpm": "Don't use npm, use pnpm"}


class Script:
    """The assistant plays the queued steps. As the lent model, it knows one lesson, and finds no other gate."""

    def __init__(self):
        self.steps = []

    def __call__(self, asked):
        if "You keep a short list of lessons" in asked.text:
            return judging(self.judge)(SimpleNamespace(prompt=text_of(asked["messages"][-1]["content"])))
        if IS_TRIAGE in asked.text:
            plan = {"plan": "Block npm.", "stop": ["npm ci"], "allow": ["pnpm install"]}
            return {"reason": "Its kind.", "mechanical": "pnpm" in asked.last} | plan
        if not asked.get("tools"):
            return {}
        return self.steps.pop(0) if self.steps else "Done."

    def judge(self, turn, lessons):
        return next((verdict(lesson) for words, lesson in LESSONS.items() if words in turn["user"]), OK)


@pytest.fixture(scope="module")
def phone(tmp_path_factory, programs):
    folder = tmp_path_factory.mktemp("phone")
    script = Script()
    discord = FakeDiscord()
    telegram = FakeTelegram()
    model = ModelServer(script)
    env = clean_environment(folder / "home", programs)
    gateway = real.Gateway(env, model, telegram)
    env |= discord.env
    subprocess.run([COMMAND, "install", "openclaw"], env=env, check=True, capture_output=True)
    user = User(gateway.state / "workspace", env, folder)
    npm = real.harmless_npm(folder)

    def say(text, *sender):
        """Return the reply as Telegram would show it."""
        return html.unescape(re.sub(r"<[^>]+>", "", telegram.say(text, *sender)))

    def runs(arguments):
        (folder / "npm-ran").unlink(missing_ok=True)
        script.steps = [Use("exec", {"command": f"{npm} {arguments}"}), "That is all."]
        say("Go on")
        return (folder / "npm-ran").exists()

    try:
        gateway.start()
        until(lambda: discord.sockets and user.post("refresh")["lenders"])
        yield SimpleNamespace(say=say, runs=runs, discord=discord, user=user)
    finally:
        gateway.stop()
        user.close()
        for fake in (model, discord, telegram):
            fake.close()


def shown(card):
    return json.dumps(card["embeds"], ensure_ascii=False)


@pytest.mark.host
def test_a_correction_becomes_a_gate_by_an_approvers_click_alone(phone):
    discord = phone.discord
    assert phone.runs("install zod")
    phone.say("Don't use npm here, use pnpm.")
    card = until(lambda: discord.card("P1"))
    assert "would have stopped" in shown(card) and "install zod" in shown(card)
    discord.click(card, "Approve", STRANGER)
    until(lambda: "listed approvers" in json.dumps(discord.callbacks))
    assert "requires" in phone.say("/reflection approve P1", GUEST)
    assert "/reflection approve P1" in phone.say("/reflection")
    discord.click(card, "Approve")
    until(lambda: "is live" in shown(card))
    assert not phone.runs("install left-pad")


@pytest.mark.host
def test_a_wrong_stop_is_marked_and_the_gate_changed_in_words(phone):
    assert not phone.runs("link ../__my_lib__")
    assert "link ../__my_lib__" in phone.say("/reflection wrong")
    assert "would now have allowed" in phone.say('/reflection change npm "npm link is fine"')
    card = until(lambda: phone.discord.card("P2"))
    phone.discord.click(card, "Approve")
    until(lambda: "Undo" in phone.discord.buttons(card))
    assert phone.runs("link ../__my_lib__")


@pytest.mark.host
def test_an_exception_lets_one_call_through_and_status_counts_it(phone):
    assert not phone.runs("ci")
    assert "lets through one call" in phone.say("/reflection allow")
    assert phone.runs("ci")
    assert not phone.runs("audit fix")
    assert "Stopped by gates: 4; excused: 1; marked wrong: 1" in phone.say("/reflection status")


@pytest.mark.host
def test_text_arrives_as_it_was_written(phone):
    text = "Tell kim_lee@example.com before touching __init__.py, *.lock or **/dist/* <b>at all</b>"
    assert text in phone.say(f"/reflection remember {text}")


@pytest.mark.host
def test_the_digest_is_decided_by_its_buttons(phone):
    phone.say("/reflection remember Keep answers short")
    key = phone.say("/reflection remember Answer in English").split()[0]
    phone.say(f"/reflection reword {key} Keep answers short")
    store = phone.user.store()
    store.remember("digest", store.now() - 8 * 86_400)  # a week goes by
    digest = until(lambda: phone.say("/reflection") and phone.discord.about("tidy-up"))
    assert "say the same" in shown(digest) and "say the same" in phone.say("/reflection")
    phone.discord.click(digest, "Approve all")
    until(lambda: "Undo" in phone.discord.buttons(digest))
    assert phone.say("/reflection lessons").count("Keep answers short") == 1


@pytest.mark.host
def test_forget_erases_after_a_yes_and_takes_the_cards_down(phone):
    assert "forget yes" in phone.say("/reflection forget use pnpm")
    assert phone.user.holds("use pnpm")
    assert "Erased" in phone.say("/reflection forget yes")
    until(lambda: not phone.discord.card("P1") and not phone.discord.card("P2"))
    assert not phone.user.holds("use pnpm") and phone.runs("install zod")
