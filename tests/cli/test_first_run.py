"""`install` as the whole start: its questions, the settings that they write, and the list that it ends on."""

import os
import pty
import re
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tests.cli.test_replay import SHIM, claude_log, use
from tests.fakes.models import IS_THE_CRITIC, OK, breach, data_in, judging, verdict
from tests.support import repository

CRITIC = "Switch that on?"
READ = "Read them now?"


def scripted(asked):
    data = data_in(asked.prompt) if "<data>" in asked.prompt else {}
    if "statements" in data:
        return {
            "rules": [{"number": one["number"], "rule": one["text"], "absolute": True} for one in data["statements"]]
        }
    if "work" in data:
        lesson = next(key for key, text in data["lessons"].items() if "alias" in text)
        return breach(lesson, SHIM) if SHIM in asked.prompt else {"breaches": []}
    if "rules" in data:
        return {"numbers": []}
    return judging(lambda turn, lessons: verdict("Keep replies short.") if "long" in turn["user"] else OK)(asked)


@pytest.fixture
def config(user):
    file = Path(user.env["HOME"]) / ".config/reflection-guard/config.toml"
    file.parent.mkdir(parents=True, exist_ok=True)
    return file


@pytest.fixture
def model(config, model_server):
    config.write_text(f'# Mine\nopenai_base_url = "{model_server.url}/v1"  # at home\n\n[prices]\nm = [1, 2]\n')
    model_server.script = scripted
    return model_server


@pytest.fixture
def shop(user, tmp_path):
    user.folder = repository(tmp_path / "shop")
    user.file("CLAUDE.md", "- Never use npm.\n- Never keep an alias.\n")
    for day in (1, 2, 3):
        start = day * 86_400
        claude_log(
            tmp_path,
            f"day{day}",
            user.folder,
            (start, "user", "Rename it"),
            (start + 1, "assistant", use("e", "Edit", file_path="a.py", old_string="", new_string=SHIM)),
            (start + 2, "assistant", use("b", "Bash", command="npm test" if day == 1 else "ls")),
            (start + 3, "assistant", "Renamed, and here is why."),
            (start + 4, "user", f"That is too long, for the {day}. time" if day < 3 else "Thanks"),
        )
    claude_log(tmp_path, "other", repository(tmp_path / "other"), (1, "user", "ELSEWHERE"), (2, "assistant", "Yes."))


def install_in_a_terminal(user, answers, key=b"s"):
    """Return the screen and the questions. A question gets its entry in `answers`, or else just the Enter key."""
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    install = subprocess.Popen(user.command("install"), env=user.env, cwd=user.folder, **streams)
    os.close(theirs)
    screen = ""
    questions = []
    offers = 0
    with suppress(OSError):  # the terminal closes when the command ends
        while chunk := os.read(ours, 65536):
            screen += chunk.decode("utf-8", "replace").replace("\r", "")
            for question in re.findall(r"(.*) \[[yY]/[nN]\]:", screen)[len(questions) :]:
                questions.append(question)
                os.write(ours, f"{answers.get(question, '')}\n".encode())
            os.write(ours, key * (screen.count("(pending)") - offers))
            offers = screen.count("(pending)")
    os.close(ours)
    assert install.wait() == 0, screen
    return screen, questions


@pytest.mark.slow
def test_three_answers_lead_to_the_ranked_list_with_any_number_of_hosts(user, shop, model, config):
    for folder in (".codex/sessions", ".gemini/tmp"):
        (Path(user.env["HOME"]) / folder).mkdir(parents=True)
    before = config.read_text()
    screen, questions = install_in_a_terminal(user, {"Lend it?": "n", "Lend them?": "n"}, key=b"a")
    assert len(questions) == 3 and questions[1:] == [CRITIC, READ] and len(re.findall(r"\d+ requests", screen)) == 1
    assert re.findall(r"\n\d\. (.*)\n   L\d, (.*)", screen) == [
        ("Never keep an alias.", "CLAUDE.md:2, broken 3 times in 3 sessions"),
        ("Keep replies short.", "you said it 2 times"),
        ("Never use npm.", "CLAUDE.md:1, broken 1 time in 1 session"),
    ]
    assert SHIM in screen and [gate["mode"] for gate in user.json("gates")] == ["enforce"]
    assert config.read_text().replace('critic = "work"\n', "") == before != config.read_text()
    assert not any("ELSEWHERE" in asked.text for asked in model.requests)


@pytest.mark.slow
def test_with_no_model_there_is_no_question_about_the_critic_and_the_gap_is_named(user, shop):
    screen, questions = install_in_a_terminal(user, {"Lend it?": "n"})
    assert questions == ["Lend it?", READ] and "With no model, only" in screen and "A gate is on offer" in screen


@pytest.mark.slow
def test_a_no_keeps_the_critic_to_replies_sends_nothing_and_is_not_asked_again(user, shop, model, config):
    config.write_text(f"critic = true\n{config.read_text()}")
    no = dict.fromkeys(("Lend it?", CRITIC, READ), "n")
    screen, questions = install_in_a_terminal(user, no)
    assert "reads only the replies now" in screen and questions == list(no)
    assert install_in_a_terminal(user, no)[1] == [READ]
    assert config.read_text().startswith("critic = true\n") and not model.requests


@pytest.mark.parametrize("flags", [(), ("--yes",)])
def test_with_no_terminal_nothing_is_sent_or_switched_on(user, shop, model, config, flags):
    user.run("install", *flags)
    assert not model.requests and "critic" not in config.read_text() and user.json("lessons") == []


def test_flags_answer_for_a_script_and_the_day_of_the_first_install_stays(user, shop, model):
    facts = user.json("install", "--critic", "--read")
    day = user.store().recall("installed")
    assert facts["critic"] == "work" and [(one["said"], one["broken"]) for one in facts["ranking"]] == [
        (0, 3),
        (2, 0),
        (0, 1),
    ]
    sent = len(model.requests)
    again = user.json("install", "--no-critic", "--read")
    assert (again["critic"], again["ranking"], len(model.requests)) == (False, facts["ranking"], sent)
    assert day and user.store().recall("installed") == day


@pytest.mark.daemon
def test_a_running_daemon_takes_up_the_critic(user, model):
    user.run("lessons", "add", "Never keep an alias.")
    user.serve()
    user.run("install", "claude-code", "--critic")
    user.turn("Rename it")
    user.post("tool", session="s", tool="write", args={"path": "a.py", "old": "", "text": SHIM})
    assert user.post("reply", session="s", text="Done.")["action"] == "revise"
    assert any(IS_THE_CRITIC in asked.text for asked in model.requests)
