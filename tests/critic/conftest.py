import pytest

from reflection_guard import Guard
from reflection_guard.settings import Settings
from tests.fakes.models import IS_A_FOLLOW_UP, IS_A_GATES_CRITIC, IS_THE_CRITIC, OK, data_in, judging


class ScriptedCritic:
    """The model behind a Guard. Each script takes the request's data, and the requests are kept."""

    def __init__(self):
        self.scripts = {
            IS_THE_CRITIC: lambda data: {"breaches": []},
            IS_A_FOLLOW_UP: lambda data: {"fates": [{"breach": "B1", "outcome": "mended"}]},
            IS_A_GATES_CRITIC: lambda data: 500,
        }
        self.requests = {kind: [] for kind in self.scripts}

    def __call__(self, asked):
        for kind, script in self.scripts.items():
            if kind in asked.text:
                self.requests[kind].append(data_in(asked.prompt))
                return script(self.requests[kind][-1])
        return judging(lambda turn, lessons: OK)(asked)


@pytest.fixture
def critic(model_server):
    model_server.script = ScriptedCritic()
    return model_server.script


@pytest.fixture
def guard_with(user, model_server, critic):
    guards = []

    def start(**settings):
        given = {"openai_base_url": f"{model_server.url}/v1", "model_retries": 0} | settings
        guards.append(Guard(user.workspace.root, settings=Settings(**given)))
        return guards[-1]

    yield start
    for guard in guards:
        guard.close()
