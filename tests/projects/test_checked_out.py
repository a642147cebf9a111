import pytest

from reflection_guard.gates.engine import Engine, LiveGate
from reflection_guard.gates.format import load_gate
from reflection_guard.gates.session import Session
from reflection_guard.records import ToolRequest
from tests.support import git, repository

NOT_ON_MAIN = load_gate('message = "Not on main."\n[[when]]\nprogram = "git commit"\nbranch = "main"\n')


@pytest.mark.parametrize(
    ("before", "action"),
    [
        ("git checkout Makefile", "block"),
        ("git checkout src", "block"),
        ("git checkout docs", "allow"),
        ("git switch -cfix", "allow"),
        ("git switch --create=fix", "allow"),
        ("git checkout --detach", "allow"),
    ],
)
def test_only_a_real_change_of_branch_counts(store, tmp_path, before, action):
    project = repository(tmp_path / "app")
    for name in ("Makefile", "src", "docs"):
        (project / name).touch()
    git(project, "branch", "docs")
    call = ToolRequest(session="s", tool="shell", args={"command": f"{before} && git commit"}, project=str(project))
    assert Engine([LiveGate("main", NOT_ON_MAIN)], places=store.projects).tool(call, Session())[0].action == action
