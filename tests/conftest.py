import gc
import os
import runpy
import time
from unittest import mock

import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from reflection_guard.learning.judges.local import LocalJudge
from reflection_guard.learning.learner import Learner
from reflection_guard.llm.metering import Metered
from reflection_guard.llm.models import Models
from reflection_guard.settings import Settings
from reflection_guard.store.store import Store
from reflection_guard.workspace import Workspace
from tests import needs
from tests.fakes.discord import FakeDiscord
from tests.fakes.models import ModelServer
from tests.support import ROOT, User, clean_environment, link_system_programs

hypothesis_settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
hypothesis_settings.register_profile("quick", hypothesis_settings.get_profile("seeded"), max_examples=10)
hypothesis_settings.load_profile("seeded")
runpy.run_path(str(ROOT / "tests/fakes/site/sitecustomize.py"))
MACHINE = dict(os.environ)
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command line does


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The host tests of one file share a gateway, so they go to one worker, in order."""
    for item in items:
        if item.get_closest_marker("host"):
            item.add_marker(pytest.mark.xdist_group(item.path.stem))


def pytest_collection_finish():
    # The libraries' many objects live for the whole run, and each full collection would walk them again.
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    needs.begin(item)


@pytest.fixture(scope="session")
def machine():
    """The environment that the tests were started in."""
    return MACHINE


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    link_system_programs(folder := tmp_path_factory.mktemp("bin"))
    return folder


@pytest.fixture(autouse=True)
def env(tmp_path, programs):
    clean = clean_environment(tmp_path / "home", programs)
    with mock.patch.dict(os.environ, clean, clear=True):
        yield clean
    needs.finish()


@pytest.fixture
def user(tmp_path, env):
    yield (person := User(tmp_path / "workspace", env, tmp_path))
    person.close()


class Clock:
    def __init__(self):
        self.now = time.time()

    def __call__(self):
        return self.now

    def days(self, number):
        self.now += number * 86_400


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def store(tmp_path, clock):
    yield (opened := Store(Workspace(tmp_path / "workspace"), clock=clock))
    opened.db.close()


@pytest.fixture(scope="session")
def local():
    return LocalJudge()


@pytest.fixture
def learner_with(store, local):
    def make(model=None, **settings):
        models = Models(Settings(**settings), store)
        if model:
            models.set_up = [Metered(model.name, lambda: model, models.settings, store)]
        return Learner(store, models, local)

    return make


@pytest.fixture
def learner(learner_with):
    return learner_with()


@pytest.fixture
def model_server():
    yield (server := ModelServer())
    server.close()


@pytest.fixture
def discord(monkeypatch):
    fake = FakeDiscord()
    monkeypatch.setattr("discord.http.Route.BASE", f"http://{fake.env['FAKE_DISCORD']}/api")
    yield fake
    fake.close()
