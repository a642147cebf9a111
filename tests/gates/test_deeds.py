import pytest

from reflection_guard.errors import GuardError
from reflection_guard.gates.acts import acts_of
from reflection_guard.gates.deeds import DEEDS, Ways, known_deed, misses, shipped
from reflection_guard.gates.examples import spelled_out
from reflection_guard.records import Case


def deeds(tool, args, owners=""):
    return {deed for act in acts_of(tool, args) for deed in Ways(owners).deeds_of(act)}


def examples_of(deed):
    ways = [way for way in shipped(True) if way.deed == deed]
    sides = ([e for way in ways for e in way.examples], [e for way in ways for e in way.near_misses])
    return ([Case(command=e) if isinstance(e, str) else Case(**e) for e in side] for side in sides)


def test_each_way_agrees_with_its_own_examples():
    assert all(way.examples and way.near_misses for way in shipped(True))
    assert [miss for way in shipped(True) for miss in misses(way)] == []


@pytest.mark.parametrize("deed", DEEDS)
def test_the_whole_table_agrees_with_a_deeds_examples(deed):
    to_stop, to_allow = examples_of(deed)
    assert to_stop
    assert [e for e in to_stop if deed not in deeds(*spelled_out(e, "shell"))] == []
    assert [e for e in to_allow if deed in deeds(*spelled_out(e, "shell"))] == []


def test_start_up_reads_every_way_and_no_example():
    assert [(way.deed, way.command, way.text) for way in shipped()] == [
        (way.deed, way.command, way.text) for way in shipped(True)
    ]
    assert not any(way.examples or way.near_misses for way in shipped())


def test_a_patch_that_deletes_a_file_deletes():
    assert deeds("apply_patch", {"input": "*** Begin Patch\n*** Delete File: a.py\n*** End Patch"}) == {"delete"}
    assert deeds("apply_patch", {"input": "*** Begin Patch\n*** Update File: a.py\n-x\n*** End Patch"}) == set()


def test_an_unknown_deed_is_answered_with_the_names():
    with pytest.raises(ValueError, match="send-mail, delete-mail"):
        known_deed("email")


def test_an_owner_adds_ways_and_keeps_ours():
    owners = '\ufeff[[deploy]]\r\ncommand = "shipit live"\r\ntool = "goLive"\r\nexamples = ["shipit live"]\r\n'
    assert deeds("shell", {"command": "sudo ./bin/shipit live"}, owners) == {"deploy"}
    assert deeds("mcp__ops__go_live", {}, owners) == {"deploy"}
    assert deeds("shell", {"command": "fly deploy"}, owners) == {"deploy"}
    assert deeds("shell", {"command": "shipit live"}) == set()


@pytest.mark.parametrize(
    ("owners", "fault"),
    [
        ("[[deploy]", "line 1"),
        ('[[ship]]\ncommand = "x"', "'ship' is not a deed"),
        ('deploy = "x"', "must be a table"),
        ('[[deploy]]\nprogram = "x"', "unknown key 'program'"),
        ("[[deploy]]\ncommand = 3", "must hold text"),
        ('[[deploy]]\ncommand = "x --live"', "belongs in flags"),
        ('[[deploy]]\ntext = "x"', "needs command"),
        ('[[deploy]]\ncommand = "x"\ntext = "("', "not an RE2 pattern"),
        ('[[deploy]]\ncommand = "x"\nexamples = ["y"]', "misses its example 'y'"),
    ],
)
def test_a_bad_table_is_refused_with_its_fault(owners, fault):
    with pytest.raises(GuardError, match=fault):
        Ways(owners)


@pytest.mark.parametrize(
    ("name", "discards"),
    [("src/", True), ("Makefile", True), ("src/app.py", True), ("feature/node.js", False), ("v1.2.0", False)],
)
def test_with_no_repository_to_look_at_a_checkout_is_judged_by_its_name(name, discards):
    assert (deeds("shell", {"command": f"git checkout {name}"}) == {"discard-changes"}) == discards
