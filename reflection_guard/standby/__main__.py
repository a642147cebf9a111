"""`python -m reflection_guard.standby WORKSPACE [ROUTE]`.

With a route, it answers the body on standard input, or prints why it can't and exits with 3.
With none, it answers the daemon's large calls until its input ends; `daemon/large_calls.py` has the other side.
"""

import gc
import json
import os
import sys
from typing import Any


def _once(workspace: str, route: str) -> None:
    from reflection_guard.errors import GuardError
    from reflection_guard.standby.requests import answer

    try:
        sys.stdout.buffer.write(answer(workspace, route, sys.stdin.buffer.read()).encode())
    except GuardError as error:
        print(error, end="")
        sys.exit(3)
    sys.stdout.flush()
    os._exit(0)  # tidying up would take longer than the check


def _say(**message: Any) -> None:
    print(json.dumps(message), flush=True)


def _for_the_daemon(workspace: str) -> None:
    from reflection_guard.errors import GuardError, TooLarge
    from reflection_guard.standby.checker import Checker
    from reflection_guard.standby.requests import read
    from reflection_guard.workspace import Workspace

    source = sys.stdin.buffer
    while line := source.readline():
        route, size = json.loads(line)
        try:
            asked = read(route, source.read(size))
            _say(session=asked.session)
            if source.readline():  # the daemon has written the session's journal
                _say(output=asked.answer(Checker(Workspace(workspace))))
        except GuardError as error:
            _say(error=str(error), too_large=isinstance(error, TooLarge))


if sys.argv[2:]:
    gc.disable()
    _once(sys.argv[1], sys.argv[2])
else:
    os.nice(5)
    _for_the_daemon(sys.argv[1])
