"""`doctor` names each setting that keeps our hooks from running."""

from pathlib import Path

import pytest

from tests.support import repository


def write(file, text):
    file.parent.mkdir(exist_ok=True)
    file.write_text(text)


@pytest.mark.parametrize(
    ("host", "name", "text"),
    [
        ("claude-code", ".claude/settings.json", '{"disableAllHooks": true}'),
        ("claude-code", ".claude/settings.local.json", '\ufeff{"disableAllHooks": true}\r\n'),
        ("gemini-cli", ".gemini/settings.json", '{"hooksConfig": {"enabled": false}} // for now'),
        ("codex", ".codex/config.toml", "[features]\nhooks = false"),
    ],
)
def test_in_a_project_that_has_a_lesson(user, tmp_path, host, name, text):
    app = repository(tmp_path / "app")
    user.run("install", host)
    user.run("lessons", "add", "Use pnpm here", "--project", app)
    write(app / name, text)
    assert str(app / name) in user.run("doctor", ok=False).stdout


def test_in_the_present_folder_unless_the_local_settings_switch_them_on_again(user, tmp_path):
    user.run("install", "claude-code")
    write(tmp_path / ".claude/settings.json", '{"disableAllHooks": true}')
    assert "disableAllHooks" in user.run("doctor", ok=False).stdout
    write(tmp_path / ".claude/settings.local.json", '{"disableAllHooks": false}')
    user.run("doctor")


def test_in_an_organisations_settings(user):
    user.run("install", "claude-code")
    write(Path(user.env["HOME"]) / ".claude/remote-settings.json", '{"allowManagedHooksOnly": true}')
    assert "allowManagedHooksOnly" in user.run("doctor", ok=False).stdout


def test_an_openclaw_that_is_too_old_to_load_the_plugin(user):
    user.run("install", "openclaw")
    write(Path(user.env["HOME"]) / ".openclaw/openclaw.json", '{"meta": {"lastTouchedVersion": "2026.8.12"}}')
    assert "Run `openclaw update`" in user.run("doctor", ok=False).stdout
