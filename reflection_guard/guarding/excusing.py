"""`allow`: the owner excuses a gate for one call, or for a while. The rule stays as it is."""

from reflection_guard.errors import GuardError
from reflection_guard.gates import builtin
from reflection_guard.records import in_scope
from reflection_guard.store import exceptions
from reflection_guard.store.store import Store
from reflection_guard.text.dates import minute


def allow(
    store: Store, name: str | None, duration: str | None, who: str, why: str = "", *, project: str | None = None
) -> tuple[exceptions.Excuse, str]:
    """With no name, the gate of `project` that last stopped something. Returns the exception, and a line on it."""
    if name is None:
        stops = [one for one in store.firings.latest(50, shadow=False) if one.action in ("block", "revise")]
        if folder := store.projects.same_folder(project):
            elsewhere = {gate.id for gate in store.gates.all() if not in_scope(gate.project, folder)}
            stops = [one for one in stops if one.gate not in elsewhere]
        if not stops:
            raise GuardError("No gate has stopped anything lately. Name the gate.")
        name = stops[-1].gate
    if name == builtin.NAME:
        raise GuardError("The built-in gate only asks you, so it needs no exception.")
    gate, seconds = store.gates.need(name), exceptions.seconds_in(duration) if duration else None
    if gate.mode != "enforce":
        raise GuardError(f"The gate {gate.id} is not enforced, so it needs no exception.")
    excuse = exceptions.grant(store.workspace, gate.id, store.now(), seconds)
    what = (
        f"one call, if it comes before {minute(excuse.until)}"
        if excuse.once
        else f"all calls until {minute(excuse.until)}"
    )
    store.note("gate", gate.id, "excused", who, f"For {what}. {why}".strip(), {})
    return excuse, f"The gate {gate.id} lets through {what}."
