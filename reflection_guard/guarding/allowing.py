"""`allow`: the owner excuses the call that they saw stopped, or all calls for a while. The gate stays as it is."""

import re

from reflection_guard.errors import GuardError
from reflection_guard.gates import builtin
from reflection_guard.gates.answers import as_code
from reflection_guard.records import UNCHECKED, Firing, in_scope
from reflection_guard.store import exceptions
from reflection_guard.store.exceptions import GateException
from reflection_guard.store.store import Store
from reflection_guard.text.dates import DAY, minute

_ONE_CALL_WITHIN = 3600.0  # an exception that nothing uses must not lie in wait for ever
_NEXT_RUN_WITHIN = 8 * DAY  # a scheduled job may run only once a week
_STOPS = ("block", "ask", "revise")
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": DAY}


def allow(
    store: Store,
    name: str | None,
    duration: str | None,
    who: str,
    why: str = "",
    *,
    project: str | None = None,
    session: str | None = None,
) -> tuple[GateException, str]:
    """Return the exception and a line on it. `session` is the chat in which the owner typed this, if they did."""
    if name == builtin.NAME:
        raise GuardError("The built-in gate only asks you, so it needs no exception.")
    if name not in (None, UNCHECKED):
        gate = store.gates.need(name)
        if gate.mode != "enforce":
            raise GuardError(f"The gate {gate.id} is not enforced, so it needs no exception.")
        name = gate.id
    seconds = _seconds_in(duration) if duration else None
    stops = _last_stop(store, name, project, session)
    if name and (seconds or not stops):
        return _grant(store, [name], None, seconds, who, why)
    if not stops:
        raise GuardError("No gate has stopped anything here lately. Name the gate to allow its next call.")
    return _grant(store, [stop.gate for stop in stops], None if seconds else stops[0], seconds, who, why)


def allow_stop(store: Store, stop: Firing, who: str) -> str:
    """Excuse one stop that the owner has picked, such as a scheduled job's question."""
    return _grant(store, [stop.gate], stop, None, who, "")[1]


def open_stops(store: Store) -> list[Firing]:
    """Return the recent stops that the owner has not yet allowed, oldest first."""
    found: dict[tuple[str, str, str], Firing] = {}
    for firing in store.firings.latest(200, shadow=False):
        key = (firing.gate, "" if is_a_jobs_question(firing) else firing.session, firing.call)
        found.pop(key, None)
        found.pop((firing.gate, "", firing.call), None)
        was_let_through = firing.action == "ask" and firing.overridden  # another stop is only marked as wrong
        is_open = firing.action in _STOPS and not was_let_through and firing.gate != builtin.NAME
        if is_open and firing.time > store.now() - (_NEXT_RUN_WITHIN if is_a_jobs_question(firing) else DAY):
            found[key] = firing
    waiting = [exception for _, exception in exceptions.granted(store.workspace) if exception.until > store.now()]
    allowed = {(exception.gate, exception.session or "", exception.call) for exception in waiting}
    return [stop for key, stop in found.items() if not (key in allowed and is_a_jobs_question(stop))]


def is_a_jobs_question(stop: Firing) -> bool:
    return stop.unasked and stop.speaker == "agent"


def _last_stop(store: Store, name: str | None, project: str | None, session: str | None) -> list[Firing]:
    """Return the firings of the last stopped call that the owner can have seen from where they are."""
    enforced = {gate.id for gate in store.gates.all() if gate.mode == "enforce"} | {UNCHECKED}
    stops = [
        stop for stop in open_stops(store) if stop.gate in enforced and (not name or stop.gate in (name, UNCHECKED))
    ]
    if session:
        seen = [stop for stop in stops if stop.session == session]
        seen = seen or [stop for stop in stops if is_a_jobs_question(stop)]
    else:
        seen = [stop for stop in stops if stop.speaker != "stranger"]
        here = store.projects.of(project)
        seen = [stop for stop in seen if here and in_scope(here, store.projects.same_folder(stop.project))] or seen
    # A question is answered where it is asked, and may well have had its yes.
    latest = ([stop for stop in seen if stop.action != "ask"] or seen)[-1:]
    return [stop for stop in seen if (stop.session, stop.call) == (latest[0].session, latest[0].call)]


def _grant(
    store: Store, gates: list[str], stop: Firing | None, seconds: float | None, who: str, why: str
) -> tuple[GateException, str]:
    now = store.now()
    exception = GateException(gate=gates[0], since=now, until=now + (seconds or _ONE_CALL_WITHIN), once=not seconds)
    if stop and is_a_jobs_question(stop):  # each run of a job is a new session
        exception = exception.but(call=stop.call, until=now + _NEXT_RUN_WITHIN)
    elif stop:
        exception = exception.but(call=stop.call or None, session=stop.session)
    if seconds:
        what = f"all calls of your own sessions until {minute(exception.until)}"
    elif stop:
        where = " in that session" if exception.session else ""
        what = f"one call, {as_code(stop.subject, 120)}, if it comes again{where} before {minute(exception.until)}"
    else:
        what = f"one call of yours, if it comes before {minute(exception.until)}"
    for gate in gates:
        exceptions.grant(store.workspace, exception.but(gate=gate))
        store.note("exception" if gate == UNCHECKED else "gate", gate, "excused", who, f"For {what}. {why}".strip(), {})
    return exception, f"The gate {' and the gate '.join(gates)} lets through {what}."


def _seconds_in(text: str) -> float:
    found = re.fullmatch(
        r"(\d{1,5}(?:\.\d+)?) ?(s|sec|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?)", text.strip().lower()
    )
    if not (found and float(found[1])):
        raise GuardError(f"{text!r} is no length of time. Write it like 30m, 2h or 1d.")
    return float(found[1]) * _UNITS[found[2][0]]
