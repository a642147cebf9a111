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
