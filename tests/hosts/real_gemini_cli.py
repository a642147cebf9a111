"""The real Gemini CLI, from the copy in .tools, with every address on loopback."""

import json
import os
import signal
import subprocess
from pathlib import Path

from tests.hosts import real

# By default it sends usage statistics and looks for updates. With no model named, it asks one to choose.
SETTINGS = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "tools": {"useRipgrep": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "model": {"name": "gemini-2.5-flash"},
}
COMMAND = [real.NODE, real.MODULES / "@google/gemini-cli/bundle/gemini.js"]


def set_up(env, model):
    """Before `install`, since it writes the settings afresh. `model` is a GeminiServer."""
    (home := Path(env["HOME"]) / ".gemini").mkdir(exist_ok=True)
    (home / "settings.json").write_text(json.dumps(SETTINGS, indent=2))
    real.put_on_path(env, "gemini", *COMMAND)


def environment(env, model, folder):
    home = Path(env["HOME"]) / ".gemini"
    assert '"usageStatisticsEnabled": false' in (home / "settings.json").read_text(), "Call set_up first."
    (home / "trustedFolders.json").write_text(json.dumps({str(folder): "TRUST_FOLDER"}))
    ours = {"GOOGLE_GEMINI_BASE_URL": model.url, "GEMINI_API_KEY": "dummy"}
    ours["NODE_COMPILE_CACHE"] = str(home.parents[2] / "node-cache")  # one for all tests: it starts sooner
    return env | real.NO_WAY_OUT | ours


def run(env, model, folder, prompt, *options):
    """One turn, in which Gemini CLI itself approves every tool. What it showed the user is under "shown"."""
    with subprocess.Popen(
        [*COMMAND, "--prompt", prompt, "--output-format", "json", "--approval-mode", "yolo", *options],
        env=environment(env, model, folder),
        cwd=folder,
        text=True,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        try:
            printed, shown = process.communicate(timeout=120)
        finally:
            if process.returncode is None:  # it starts a second copy of itself
                os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == 0, printed + shown
    return json.loads(printed) | {"shown": shown}
