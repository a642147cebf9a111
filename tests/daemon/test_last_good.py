import pytest

from reflection_guard.daemon.last_good import settings_to_run_on
from reflection_guard.llm.models import chosen
from reflection_guard.settings import config_file, workspace_setting
from tests.support import FORCE_PUSH

KEYED = 'gemini_api_key = "made-up"\ndecay_days = 30\n'


def start_with(text):
    config_file().parent.mkdir(parents=True, exist_ok=True)
    config_file().write_text(text)
    return settings_to_run_on()


@pytest.mark.parametrize("fault", ["decay_day = 20", 'decay_days = "soon"', "decay_days = 20 days"])
def test_the_last_good_value_stands_in_for_a_bad_one(fault):
    assert start_with(KEYED)[1] == ""
    settings, trouble = start_with(KEYED.replace("decay_days = 30", fault))
    assert settings.decay_days == 30 and chosen(settings)[0] == "gemini" and "config.toml" in trouble


@pytest.mark.parametrize("before", [None, KEYED])
@pytest.mark.parametrize(
    "fault",
    ['juge = "local"', "judge = local", 'judge = "locl"', 'judge = "local"\ndecay_day = 3', "host_calls_per_day = -1"],
)
def test_a_fault_never_sends_more_than_the_owner_may_have_meant(before, fault):
    if before:
        start_with(before)
    settings, trouble = start_with(KEYED + fault)
    assert chosen(settings) == [] and trouble and "made-up" not in trouble


def test_a_key_that_was_taken_out_does_not_come_back():
    start_with(KEYED)
    assert "gemini" not in chosen(start_with("decay_day = 3")[0])


@pytest.mark.parametrize(("name", "value"), [("DECAY_DAYS", "soon"), ("PRICES", "{"), ("JUDGE", "gemini")])
def test_a_bad_variable_does_not_keep_the_daemon_from_starting(monkeypatch, name, value):
    monkeypatch.setenv(f"REFLECTION_GUARD_{name}", value)
    settings, trouble = settings_to_run_on()
    assert name.lower() in trouble.lower() and settings.decay_days == 14
    chosen(settings)


def test_a_secret_can_be_forgotten_and_a_gate_excused_whatever_the_settings_say(user):
    user.learn({"assistant": "Done.", "user": "Never deploy to zanzibar."})
    user.run("gates", "add", user.file("force.toml", FORCE_PUSH))
    start_with("decay_day = 20")
    for command in (["forget", "zanzibar", "--yes"], ["redact"], ["allow", "force"], ["stop"]):
        user.run(*command)
    assert not user.holds("zanzibar")


def test_connecting_finds_the_workspace_whatever_the_settings_say(tmp_path):
    start_with(f'workspace = "{tmp_path}"')
    for fault in ("decay_day = 20", "no toml"):
        start_with(f'workspace = "{tmp_path}"\n{fault}')
        assert workspace_setting() == str(tmp_path)


def test_settings_that_an_earlier_release_had_still_load(user):
    start_with('judge = "cues"\nencoder_dir = "~/models"\n')
    user.env |= {"REFLECTION_GUARD_DOWNLOAD_ENCODER": "false"}
    assert "Judge: local" in user.run("doctor").stdout
    user.env["REFLECTION_GUARD_JUDGE"] = "cues"
    user.run("doctor")
    assert "no judge 'cues'" in user.run("eval", "--judge", "cues", ok=False).stderr
