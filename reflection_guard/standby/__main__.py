"""`python -m reflection_guard.standby WORKSPACE [ROUTE]`, which installed shims run by this name.

With a route, it answers the body on standard input, or prints why it can't and exits with 3.
With none, it answers the daemon's large calls until its input ends; `daemon/large_calls.py` has the other side.
"""

import gc
import json
import os
import sys


def _answer_once(workspace: str, route: str) -> None:
    gc.disable()  # collecting would slow the imports
    from reflection_guard.errors import GuardError
    from reflection_guard.standby.requests import answer

    try:
        sys.stdout.buffer.write(answer(workspace, route, sys.stdin.buffer.read()).encode())
    except GuardError as error:
        print(error, end="")
        sys.exit(3)
    sys.stdout.flush()
    os._exit(0)  # tidying up would take longer than the check


def _answer_the_daemon(workspace: str) -> None:
    from reflection_guard.errors import GuardError, TooLarge
    from reflection_guard.standby.requests import answer

    os.nice(5)
    while line := sys.stdin.buffer.readline():
        route, size = json.loads(line)
        try:
            print(json.dumps({"output": answer(workspace, route, sys.stdin.buffer.read(size))}), flush=True)
        except GuardError as error:
            print(json.dumps({"error": str(error), "too_large": isinstance(error, TooLarge)}), flush=True)


if sys.argv[2:]:
    _answer_once(sys.argv[1], sys.argv[2])
else:
    _answer_the_daemon(sys.argv[1])
