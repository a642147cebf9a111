from reflection_guard.guarding.excusing import allow
from reflection_guard.proposals.decisions import add_gate, set_mode
from reflection_guard.records import Firing
from reflection_guard.store import exceptions
from tests.support import FORCE_PUSH


def test_with_no_name_the_last_stop_of_this_project_is_excused(store):
    for number, name in enumerate(("web", "api")):
        add_gate(store, name, FORCE_PUSH, "test")
        store.save(store.gates.need(name).but(project=f"/{name}"), "scoped", "test")
        stop = {"id": name, "time": store.now() + number, "session": name, "subject": "git push -f", "tool": "shell"}
        store.firings.add([Firing(gate=name, action="block", shadow=False, **stop)])
    assert "gate web" in allow(store, None, None, "test", project="/web")[1]
    assert "gate api" in allow(store, None, None, "test")[1]


def test_switching_a_gate_on_ends_its_exception_and_no_other(store):
    for name in ("web", "api"):
        add_gate(store, name, FORCE_PUSH, "test")
        allow(store, name, "30m", "test")
    set_mode(store, "web", "enforce", "test")
    assert [exceptions.use(store.workspace, {name}, store.now()) for name in ("web", "api")] == [False, True]
