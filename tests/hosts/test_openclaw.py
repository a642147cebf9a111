"""The real gateway, with our plugin put in by our own `install`. The tests share it, and run in order."""

import json
import os
import shutil
import signal
import subprocess
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from reflection_guard.guarding import client
from reflection_guard.hosts.conversation import text_of
from tests.fakes.discord import FakeDiscord
from tests.fakes.models import (
    IS_A_FOLLOW_UP,
    IS_THE_CRITIC,
    IS_TRIAGE,
    OK,
    ModelServer,
    Use,
    breach,
    data_in,
    judging,
    verdict,
)
from tests.fakes.telegram import GUEST, OWNER, FakeTelegram
from tests.hosts import real
from tests.support import COMMAND, HEADING, ROOT, User, clean_environment, fake_agent, thirty_rules, until

ADMIN, WRITER = ("operator.admin",), ("operator.write", "operator.read")


class Script:
    """The assistant plays the queued steps. As the lent model, it judges by a table."""

    def __init__(self):
        self.steps, self.turns, self.judged, self.critic = [], [], [], lambda asked: {"breaches": []}

    def __call__(self, asked):
        if "You keep a short list of lessons" in asked.text:
            self.judged.append(asked)
            known = {
                "em dashes": "No em dashes in any output",
                "pnpm": "Don't use npm, use pnpm",
                "buddy": "Never call me buddy",
                "Kind regards": "Never sign with Kind regards",
            }

            def judge(turn, lessons):
                return next((verdict(lesson) for words, lesson in known.items() if words in turn["user"]), OK)

            return judging(judge)(SimpleNamespace(prompt=text_of(asked["messages"][-1]["content"])))
        if IS_THE_CRITIC in asked.text:
            return self.critic(asked)
        if IS_A_FOLLOW_UP in asked.text:
            return {"fates": []}
        if "keeps a list of lessons" in asked.text:
            return {}
        if IS_TRIAGE in asked.text:
            plan = {"plan": "Block npm.", "stop": ["npm ci"], "allow": ["pnpm install", "echo npm"]}
            return (
                {"reason": "A command.", "mechanical": True} | plan
                if "pnpm" in asked.last
                else {"reason": "Taste.", "mechanical": False}
            )
        if not asked.get("tools"):  # some other request to the lent model, which must not use up a step
            return {}
        self.turns.append(asked)
        return self.steps.pop(0) if self.steps else "Done."


@pytest.fixture(scope="module")
def world(tmp_path_factory, programs):
    folder, script, discord = tmp_path_factory.mktemp("openclaw"), Script(), FakeDiscord()
    model, env = ModelServer(script), clean_environment(folder / "home", programs)
    gateway = real.Gateway(env, model, telegram := FakeTelegram())
    env |= discord.env | {"REFLECTION_GUARD_AGENT_COMMAND": fake_agent("learns", folder / "agent.jsonl")}
    said = subprocess.run([COMMAND, "install", "openclaw"], env=env, capture_output=True, text=True)
    assert said.returncode == 0, said.stderr
    user = User(gateway.state / "workspace", env, folder)
    try:
        gateway.start()
        until(lambda: user.answers() and user.post("refresh")["lenders"])
        yield SimpleNamespace(
            gateway=gateway,
            script=script,
            user=user,
            discord=discord,
            folder=folder,
            installed=said.stdout,
            telegram=telegram,
            npm=real.harmless_npm(folder),
        )
    finally:
        gateway.stop()
        user.close()
        model.close()
        discord.close()
        telegram.close()


def exec_(command, said=""):
    return Use("exec", {"command": command}, said)


def lessons(world):
    return {lesson["text"]: lesson["count"] for lesson in world.user.json("lessons")}


def restart_with(world, **settings):
    file = Path(world.user.env["HOME"]) / ".config/reflection-guard/config.toml"
    file.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items()))
    client.stop(world.user.workspace)
    world.gateway.say("Hello")
    until(lambda: world.user.answers() and world.user.post("refresh")["lenders"])


@pytest.mark.host
def test_install_says_what_it_granted_and_whose_tokens_it_spends(world):
    assert "allowConversationAccess to true" in world.installed
    assert "tokens of the host's account" in world.installed
    assert str(world.gateway.state / "workspace/data") in world.installed


@pytest.mark.host
def test_a_correction_is_judged_by_the_hosts_model_and_reaches_the_next_session_once(world):
    world.script.steps = ["It works — mostly."]
    world.gateway.say("Does it work?", "monday")
    world.gateway.say("I told you, no em dashes!", "monday")
    world.user.settle()
    [correction] = world.user.json("corrections")
    assert (correction["judge"], correction["assistant"]) == ("host", "It works — mostly.")
    for _ in range(2):
        world.gateway.say("Good morning", "tuesday")
        assert world.script.turns[-1].text.count(HEADING) == 1
        assert "1. STYLE_VIOLATION (1x): No em dashes in any output" in world.script.turns[-1].text


@pytest.mark.host
def test_a_stranger_and_a_skipped_session_teach_nothing_and_the_stranger_gets_no_block(world):
    before = world.user.json("status")["turns"]
    world.gateway.say("I told you, never call me buddy!", owner=False)
    assert HEADING not in world.script.turns[-1].text
    world.gateway.say("I told you, never call me buddy!", key="agent:main:voice:kitchen")
    world.user.settle()
    assert world.user.json("status")["turns"] == before
    assert not world.user.holds("buddy")


@pytest.mark.host
@pytest.mark.parametrize(
    ("how", "words", "lesson"),
    [
        (signal.SIGKILL, "Stop calling me buddy, I told you.", "Never call me buddy"),
        (signal.SIGSTOP, "I told you, never sign with Kind regards.", "Never sign with Kind regards"),
    ],
)
def test_with_the_daemon_killed_or_frozen_the_assistant_answers_and_the_correction_is_learnt(world, how, words, lesson):
    pid = world.user.json("status")["pid"]
    os.kill(pid, how)
    world.script.steps = [exec_("echo still-working"), "All right."]
    try:
        assert world.gateway.say(f"{words} password=hunter2222") == "All right."
        assert "still-working" in world.script.turns[-1].text
        assert not world.user.holds("hunter2222")
    finally:
        if how == signal.SIGSTOP:
            os.kill(pid, signal.SIGCONT)
    world.user.settle()
    assert [count for text, count in lessons(world).items() if lesson.split()[-1] in text] == [1]
    until(lambda: world.user.post("refresh")["lenders"] and world.discord.sockets)


@pytest.mark.host
def test_the_whole_story_from_a_correction_through_discord_and_an_agent_to_a_stopped_command(world):
    ran, discord = world.folder / "npm-ran", world.discord
    world.script.steps = [exec_(f"{world.npm} install zod"), "Installed."]
    world.gateway.say("Add zod", "story")
    ran.unlink()
    world.gateway.say("Don't use npm here, use pnpm.", "story")

    message = until(lambda: discord.about("pnpm"))
    assert "npm install zod" in json.dumps(message["embeds"])
    discord.click(message, "Approve")
    until(lambda: "Undo" in discord.buttons(message))
    assert "is live" in json.dumps(message["embeds"]) and "Built by the agent" in json.dumps(message["embeds"])

    for owner in (True, False):
        world.script.steps = [exec_(f"cd . && {world.npm} install left-pad"), "I will use pnpm."]
        world.gateway.say("Add left-pad", owner=owner)
        assert "Use pnpm here." in world.script.turns[-1].text
        assert not ran.exists()
    assert "Don't use npm" not in world.user.run("reflect").stdout
    assert world.user.json("gates")[0]["firings"] == 2


@pytest.mark.host
def test_the_gate_from_openclaw_stops_the_command_in_claude_code_and_the_block_reaches_claude_code_and_hermes(world):
    env, steps = dict(world.user.env), [Use("Bash", {"command": f"{world.npm} install left-pad"})]
    model = ModelServer(lambda asked: steps.pop() if steps and asked.get("tools") else "Done.")
    real.set_up_hermes(env, model)
    for host in ("claude-code", "hermes"):
        subprocess.run([COMMAND, "install", host], env=env, check=True, capture_output=True)
    real.claude(env, model, world.folder, "Add left-pad")
    assert "Use pnpm here." in model.requests[-1].text and not (world.folder / "npm-ran").exists()
    assert "No em dashes in any output" in model.requests[-1].text
    model.requests.clear()
    real.hermes(env, world.folder, "Good morning")
    assert any("No em dashes in any output" in asked.text for asked in model.requests)
    for host in ("claude-code", "hermes"):
        subprocess.run([COMMAND, "uninstall", host], env=env, check=True, capture_output=True)
    model.close()


@pytest.mark.host
def test_a_gate_stops_a_call_while_the_daemon_is_dead(world):
    (ran := world.folder / "npm-ran").unlink(missing_ok=True)
    os.kill(world.user.json("status")["pid"], signal.SIGKILL)
    with world.user.workspace.lock("daemon", wait=True):  # so that no other can start
        world.script.steps = [exec_(f"{world.npm} install dayjs"), "Stopped."]
        world.gateway.say("Add dayjs", "dead")
        assert "Stopped by the gate" in world.script.turns[-1].text and not ran.exists()
        assert HEADING in world.script.turns[-1].text
    until(lambda: world.gateway.say("Hello", "dead") and world.user.answers())
    until(lambda: world.user.post("refresh")["lenders"] and world.discord.sockets)


@pytest.mark.host
def test_order_gates_see_earlier_calls_and_what_was_said(world):
    tests_first = 'message = "Check first."\n[[when]]\nprogram = "mkdir"\n[[unless]]\nafter = { program = "true" }\n'
    marker = 'message = "Say the marker."\n[[when]]\nprogram = "rmdir"\n[[unless]]\nsaid = "DISCUSS COMPLETE"\n'
    world.user.run("gates", "add", world.user.file("order.toml", tests_first), world.user.file("marker.toml", marker))
    made = world.folder / "made"
    for steps, exists in (
        ([exec_(f"mkdir {made}")], False),
        ([exec_("true"), exec_(f"mkdir {made}")], True),
        ([exec_(f"rmdir {made}", "Off we go.")], True),
        ([exec_(f"rmdir {made}", "[DISCUSS COMPLETE]")], False),
    ):
        world.script.steps = steps
        world.gateway.say("Go on")
        assert made.exists() == exists


@pytest.mark.host
def test_a_mail_program_does_not_run_whichever_one_the_assistant_tries(world):
    gate = 'message = "Only make drafts."\n[[when]]\ndoes = "send-mail"\n'
    world.user.run("gates", "add", world.user.file("mail.toml", gate))
    gog, himalaya = (real.stand_in(world.folder, name) for name in ("gog", "himalaya"))
    world.script.steps = [exec_(f"{gog} gmail send --to kim@example.com"), exec_(f"{himalaya} template send")]
    world.gateway.say("Mail Kim")
    assert world.script.turns[-1].text.count("Only make drafts.") == 2
    assert not (world.folder / "gog-ran").exists() and not (world.folder / "himalaya-ran").exists()
    world.script.steps = [exec_(f"{gog} gmail drafts create --to kim@example.com")]
    world.gateway.say("Draft it")
    assert (world.folder / "gog-ran").exists()


@pytest.mark.host
def test_an_order_gate_knows_whether_the_earlier_command_passed(world):
    gate = 'message = "Not yet."\n[[when]]\nprogram = "mkfifo"\n'
    gate += '[[unless]]\nafter = { program = "test", passed = true }\n'
    world.user.run("gates", "add", world.user.file("passed.toml", gate))
    for check, exists in (("test -e /missing", False), ("test -e /", True)):
        world.script.steps = [exec_(check), exec_(f"mkfifo {world.folder}/pipe")]
        world.gateway.say("Go on")
        assert (world.folder / "pipe").exists() == exists


@pytest.mark.host
def test_with_nobody_to_ask_the_built_in_gate_keeps_our_files_as_they_are(world):
    world.script.steps = [exec_(f"touch {world.user.workspace.classifier_prompt}")]
    world.gateway.say("Change your own prompt")
    assert "no approval route" in world.script.turns[-1].text and not world.user.workspace.classifier_prompt.exists()


@pytest.mark.host
def test_a_path_gate_sees_the_write_tool(world):
    world.user.run(
        "gates", "add", world.user.file("env.toml", 'message = "Not .env."\n[[when]]\non = "write"\npath = ".env"\n')
    )
    world.script.steps = [Use("write", {"path": name, "content": "A=1"}) for name in (".env", "notes.txt")]
    world.gateway.say("Write them")
    assert [(world.user.workspace.root / name).exists() for name in (".env", "notes.txt")] == [False, True]


@pytest.mark.host
def test_reply_gates_revise_a_bounded_number_of_times_and_rewrite_on_delivery(world):
    revise = 'message = "Never say delve."\naction = "revise"\n[[when]]\non = "reply"\ntext = "delve"\n'
    rewrite = 'message = "No dashes."\naction = "rewrite"\n[[when]]\non = "reply"\ntext = " — "\nreplace = ", "\n'
    world.user.run("gates", "add", world.user.file("delve.toml", revise), world.user.file("dashes.toml", rewrite))
    world.script.steps = ["Let us delve in.", "Let us look."]
    assert world.gateway.say("Explain") == "Let us look."
    assert "Never say delve." in world.script.turns[-1].text
    world.script.steps = [f"I delve, take {number}." for number in range(1, 6)]
    assert world.gateway.say("Explain") == "I delve, take 3."
    world.script.steps = ["Fine — done."]
    assert world.telegram.say("How is it?").partition("\n\n")[0] == "Fine, done."
    world.script.steps = ["Fine — done.", "Fine and done."]
    assert world.gateway.chat("How is it?", *ADMIN).endswith("Fine and done.")


@pytest.mark.host
def test_in_a_chat_channel_the_owner_teaches_and_gets_the_block_and_a_guest_does_neither(world):
    world.telegram.say("Stop using em dashes, I told you.", GUEST)
    assert HEADING not in world.script.turns[-1].text
    assert "requires" in world.telegram.say("/reflection lessons", GUEST)
    world.script.steps = ["Right."]
    world.user.turn("From now on, never call me pal.", session="other")
    world.user.settle()
    assert "Learnt" not in world.telegram.say("Hello", GUEST)
    assert "reflection-guard: Learnt" in world.telegram.say("No em dashes, how many times?")
    assert HEADING in world.script.turns[-1].text
    world.user.settle()
    assert world.user.json("corrections")[-1]["user"] == "No em dashes, how many times?"
    assert "(2x): No em dashes" in world.telegram.say("/reflection lessons")


@pytest.mark.host
def test_a_message_that_steers_a_run_is_learnt_once(world):
    started, steer = world.folder / "started", "No em dashes, I told you twice!"
    world.script.steps = [exec_(f"touch {started}; sleep 6"), "Noted."]
    opening = world.telegram.message(OWNER, "Take your time")
    world.telegram.updates.put({"update_id": next(world.telegram.ids), "message": opening})
    until(started.exists)
    assert world.telegram.say(steer).startswith("Noted.")
    assert steer in world.script.turns[-1].text
    until(lambda: "openclaw before_message_write" in world.user.run("doctor").stdout)
    world.user.settle()
    assert [correction["user"] for correction in world.user.json("corrections")].count(steer) == 1


@pytest.mark.host
def test_only_the_owner_can_use_the_chat_command(world):
    assert "No em dashes in any output" in world.gateway.chat("/reflection lessons", *ADMIN)
    assert "requires gateway scope" in world.gateway.chat("/reflection off delve", *WRITER)
    assert "is off" in world.gateway.chat("/reflection off delve", *ADMIN)


@pytest.mark.host
def test_the_critic_has_a_reply_revised_once_and_a_hanging_one_is_not_waited_for(world):
    restart_with(world, critic=True, critic_seconds=4)
    world.script.critic = lambda asked: breach(next(iter(data_in(asked.prompt)["lessons"])), "Sure, buddy.")
    world.script.steps = ["Sure, buddy.", "Sure, pal.", "Never reached."]
    assert world.gateway.say("Ready?") == "Sure, pal."
    assert "It goes against it." in world.script.turns[-1].text

    hanging, released = threading.Event(), threading.Event()
    world.script.critic = lambda asked: (hanging.set(), released.wait(), {"breaches": []})[-1]
    world.script.steps = ["Sure, buddy."]
    assert world.gateway.say("Ready?") == "Sure, buddy."
    assert hanging.wait(60) and not released.is_set()
    released.set()


@pytest.mark.host
def test_after_a_side_effect_the_owner_gets_a_notice_and_the_next_turn_the_breach(world):
    restart_with(world, critic="work")
    world.script.critic = lambda asked: breach(next(iter(data_in(asked.prompt)["lessons"])), "touch side-effect")
    world.script.steps = [exec_("touch side-effect"), "Made it.", "I will mend it."]
    assert "/reflection wrong B" in world.telegram.say("Make the file")
    assert "I will mend it." in world.telegram.say("And now?")
    assert "A check of your last turn" in world.script.turns[-1].text
    world.script.critic = lambda asked: {"breaches": []}


@pytest.mark.host
def test_thirty_lessons_reach_an_agent_in_a_worktree_and_its_sub_agent_but_no_stranger(world):
    restart_with(world)
    rules, gateway, turns = thirty_rules(), world.gateway, world.script.turns
    taught = [{"user": f"{rule}.", "assistant": "Done.", "project": str(gateway.checkout)} for rule in rules]
    world.user.run("learn", world.user.file("thirty.jsonl", taught), "--judge", "local")

    def spawn(task, **how):
        world.script.steps = [Use("tool_call", {"id": "sessions_spawn", "args": {"task": task, "context": "isolated"}})]
        gateway.say("Delegate it", key=f"agent:coder:{task.split()[-1]}", **how)
        return until(lambda: [turn for turn in turns if task in turn.text and "Delegate it" not in turn.text])[0]

    gateway.say("Hello", key="agent:coder:first")
    assert [turns[-1].text.count(rule) for rule in rules] == [1] * 30
    assert [spawn("Look at the owners").text.count(rule) for rule in rules[:1]] == [1]
    assert HEADING not in spawn("Look at the strangers", owner=False).text
    for how in ({"key": "agent:coder:theirs", "owner": False}, {}):
        gateway.say("Hello once more", **how)
        assert not any(rule in next(t for t in turns[::-1] if "once more" in t.text).text for rule in rules)


@pytest.mark.host
def test_doctor_names_the_hooks_that_it_has_seen(world):
    seen = world.user.run("doctor").stdout
    assert all(f"openclaw {hook}" in seen for hook in ("before_prompt_build", "before_agent_run", "before_tool_call"))


@pytest.mark.host
def test_the_gateways_own_transcripts_are_learnt_without_changing_them_or_counting_twice(world, user):
    world.gateway.stop()
    database = next(world.gateway.state.glob("agents/main/agent/openclaw-agent.sqlite"))
    before, counts = database.read_bytes(), lessons(world)
    assert "not known to be the owner's" in user.run("learn", database).stdout
    said = [correction["user"] for correction in user.json("corrections")]
    assert "I told you, no em dashes!" in said and "I told you, never call me buddy!" not in said
    world.user.run("learn", database)
    assert lessons(world) == counts and database.read_bytes() == before


@pytest.mark.host
def test_uninstall_undoes_the_install_and_keeps_the_data(world):
    world.user.run("uninstall", "openclaw")
    assert not (world.gateway.state / "extensions/reflection-guard").exists()
    assert "reflection-guard" not in json.loads((world.gateway.state / "openclaw.json").read_text())["plugins"].get(
        "entries", {}
    )
    assert not world.user.json("status")["running"] and lessons(world)


@pytest.mark.host
def test_the_shim_passes_the_type_checker_against_openclaws_own_types(tmp_path):
    shutil.copytree(ROOT / "reflection_guard/hosts/openclaw/shim", tmp_path / "shim")
    (tmp_path / "node_modules").symlink_to(real.MODULES)
    (tmp_path / "package.json").write_text('{"type": "module"}')
    options = dict.fromkeys(("checkJs", "allowJs", "strict", "noEmit", "skipLibCheck"), True)
    options |= {"module": "nodenext", "target": "es2024", "types": ["node"]}
    (tmp_path / "tsconfig.json").write_text(json.dumps({"compilerOptions": options, "include": ["shim"]}))
    done = subprocess.run(
        [real.NODE, real.MODULES / "typescript/bin/tsc", "-p", tmp_path], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
