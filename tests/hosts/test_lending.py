"""The owner's answer decides whether a host's shim lends its model."""

import pytest

from reflection_guard import hosts
from reflection_guard.llm.lending import LendingDesk
from reflection_guard.llm.models import Models
from reflection_guard.settings import Settings


@pytest.mark.parametrize("host", ["openclaw", "hermes"])
async def test_a_shim_lends_until_the_owner_says_no(user, store, host):
    models = Models(Settings(), store)
    desk = LendingDesk(models, store, hosts.may_lend)
    assert "--no-lend` ends that" in user.run("install", host).stdout
    await desk.next_job(host, 0)
    assert models.ready() and list(desk.offered()) == [host]
    assert "Judge: local" in user.run("install", host, "--no-lend").stdout
    assert "It is not lent" in user.run("install", host).stdout
    assert not (models.ready() or models.expected() or desk.offered())
    user.run("install", host, "--lend")
    assert models.expected()
