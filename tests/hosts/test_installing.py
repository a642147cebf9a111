import json
import sys
from pathlib import Path


def test_with_no_host_on_the_machine_install_names_the_choices(user):
    assert "claude-code" in user.run("install", ok=False).stderr


def test_install_finds_the_hosts_goes_on_past_a_broken_one_and_offers_adopt_and_learn(user):
    home = Path(user.env["HOME"])
    (home / ".claude/projects").mkdir(parents=True)
    (home / ".hermes").mkdir()
    (home / ".hermes/config.yaml").touch()
    (settings := home / ".claude/settings.json").write_text("{")
    assert "NOT INSTALLED in Claude Code" in user.run("install", ok=False).stdout
    assert (home / ".hermes/plugins/reflection-guard").exists()

    settings.write_text("{}")
    printed = user.run("install").stdout
    assert "reflection-guard adopt`" in printed and f"learn {home}/.claude/projects`" in printed
    assert "hook.py" in settings.read_text() and not (home / ".openclaw").exists()


def files_in(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_uninstall_with_no_host_takes_the_shim_out_of_every_host_and_keeps_the_data(user):
    home = Path(user.env["HOME"])
    user.run("lessons", "add", "Keep commits small")
    for host in ("claude-code", "codex", "gemini-cli", "hermes", "openclaw"):
        user.run("install", host)
    assert "Your data stays" in user.run("uninstall").stdout
    assert {file.parent for file in files_in(home)} == {home / ".config/reflection-guard"}
    assert len(user.json("lessons")) == 1 and "not installed in any host" in user.run("uninstall").stdout


def test_uninstall_erases_only_our_data_and_only_after_a_yes(user):
    own = {user.workspace.root / "data/notes.txt": b"Mine", user.workspace.classifier_prompt: b"My prompt"}
    own[Path(user.env["HOME"]) / ".config/reflection-guard/config.toml"] = b"decay_days = 30"
    for file, content in own.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
    user.run("lessons", "add", "Keep commits small")
    for host in ("claude-code", "codex"):
        user.run("install", host)
    assert "would stay in Codex" in user.run("uninstall", "claude-code", "--erase", "--yes", ok=False).stderr
    assert "Nothing was changed" in user.run("uninstall", "--erase", ok=False).stderr and user.holds("commits small")
    user.run("uninstall", "--erase", "--yes")
    left = files_in(user.workspace.root) | files_in(Path(user.env["HOME"]))
    assert {file: content for file, content in left.items() if file.name != ".gitignore"} == own
    user.workspace.prepare()


def test_a_folder_of_the_owners_with_our_name_is_left_alone(user):
    (own := Path(user.env["HOME"]) / ".claude/reflection-guard/hook.py").parent.mkdir(parents=True)
    own.write_text("Mine")
    assert "did not write" in user.run("install", "claude-code", ok=False).stderr
    user.run("uninstall", "claude-code")
    assert own.read_text() == "Mine"


def test_the_owners_command_hook_and_notes_outlive_install_and_uninstall(user):
    claude = Path(user.env["HOME"]) / ".claude"
    (claude / "commands").mkdir(parents=True)
    (claude / "commands/reflection.md").write_text("Run reflection-guard status, and reflect on it.")
    commands = ["python ~/src/my-reflection-guard/hook.py", "python -I -S ~/src/reflection-guard/hook.py --mine"]
    hooks = [{"hooks": [{"type": "command", "command": command}]} for command in commands]
    (claude / "settings.json").write_text(json.dumps({"hooks": {"PreToolUse": hooks}}))
    own = files_in(claude)
    for _ in range(2):
        assert "Left your own" in user.run("install", "claude-code").stdout
    assert len(json.loads((claude / "settings.json").read_text())["hooks"]["PreToolUse"]) == 3
    (notes := claude / "reflection-guard/notes.md").write_text("Mine")
    user.run("uninstall", "claude-code")
    assert files_in(claude) == own | {notes: b"Mine"}
    user.run("install", "claude-code")


def test_a_settings_file_that_is_a_dangling_link_stays_one(user, tmp_path):
    (link := Path(user.env["HOME"]) / ".claude/settings.json").parent.mkdir()
    link.symlink_to(target := tmp_path / "dotfiles/claude.json")
    assert "not there" in user.run("install", "claude-code", ok=False).stderr and not target.parent.exists()
    target.parent.mkdir()
    user.run("install", "claude-code")
    assert link.is_symlink() and "hook.py" in target.read_text()
    user.run("uninstall", "claude-code")
    assert link.is_symlink() and not target.exists()


def test_a_read_only_settings_file_is_refused_before_anything_is_written(user):
    (settings := Path(user.env["HOME"]) / ".claude/settings.json").parent.mkdir()
    settings.write_text("{}")
    settings.chmod(0o444)
    assert "read-only" in user.run("install", "claude-code", ok=False).stderr
    assert files_in(settings.parent) == {settings: b"{}"}


def test_where_onnxruntime_has_no_build_the_python_that_works_is_named(user, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert "--python 3.13" in user.run("install", "claude-code", ok=False).stderr


def test_a_damaged_link_file_is_written_anew_by_install(user):
    user.run("install", "claude-code")
    link = Path(user.env["HOME"]) / ".claude/reflection-guard/link.json"
    link.write_text("null")
    user.run("install", "claude-code")
    assert json.loads(link.read_text())["host"] == "claude-code"
