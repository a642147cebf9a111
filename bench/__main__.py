import argparse
import json
import os
import platform
from pathlib import Path
from tempfile import TemporaryDirectory

from bench import critic, hot_path, in_process, processes
from bench.rig import COMMANDS, TURNS

PARTS = {
    "tool": hot_path.tool,
    "turn": hot_path.turn,
    "busy": hot_path.busy,
    "critic": critic.critic,
    "matching": in_process.matching,
    "judge": in_process.judge,
    "growth": in_process.growth,
    "commands": processes.commands,
    "hooks": processes.hooks,
    "holding": processes.holding,
    "memory": hot_path.memory,
    "history": processes.history,
}

parser = argparse.ArgumentParser(prog="python -m bench")
parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of: {', '.join(PARTS)}")
parser.add_argument("--commands", type=Path, help="shell commands, one to a line; they are parsed, never run")
parser.add_argument("--turns", type=Path, help="turns for the critic, as JSON Lines of asked, tools and assistant")
arguments = parser.parse_args()
if arguments.turns:
    TURNS[:] = map(json.loads, arguments.turns.read_bytes().splitlines())
if arguments.commands:
    COMMANDS[:] = filter(None, arguments.commands.read_text("utf-8").splitlines())
print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, {len(COMMANDS)} commands")
for name in arguments.parts or PARTS:
    with TemporaryDirectory() as folder:
        os.environ["HOME"] = folder
        for line in PARTS[name](Path(folder)):
            print(line, flush=True)
