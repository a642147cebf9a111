"""From a correction about spending to a shop that takes a small order and not a large one, in the real OpenClaw."""

import json
import re
import subprocess
from types import SimpleNamespace

import pytest

from reflection_guard.hosts.conversation import text_of
from tests.fakes.discord import FakeDiscord
from tests.fakes.models import IS_A_GATES_CRITIC, OK, ModelServer, Use, data_in, judging, ruling, verdict
from tests.fakes.telegram import OWNER, FakeTelegram
from tests.hosts import real
from tests.support import COMMAND, User, clean_environment, fake_agent, until

pytestmark = pytest.mark.host

CORRECTION = "180 for a lamp?! Ask me before you spend more than 50."
PLAN = {
    "reason": "It spends money.",
    "mechanical": False,
    "critic": "The order costs more than 50.",
    "offence": 1,
    "action": "block",
    "plan": "Look at each call of the shop.",
    "stop": ["shop order --total 300", {"value": "shop checkout", "before": ["shop cart"], "returned": "total 95"}],
    "allow": ["shop order --total 4", "ls"],
}
SHOP = """#!/bin/sh
cd "$(dirname "$0")"
case $1 in
  cart) echo "$2" > cart; echo "Your cart: total $2";;
  checkout) cat cart >> orders;;
  order) echo "$3" >> orders;;
esac
"""


class Script:
    """The assistant plays the queued steps. As the lent model it plans the gate, and rules by the last total."""

    def __init__(self):
        self.steps = []
        self.critic_is_down = False

    def __call__(self, asked):
        if asked.get("tools"):
            return self.steps.pop(0) if self.steps else "Done."
        prompt = text_of(asked["messages"][-1]["content"])
        if IS_A_GATES_CRITIC in asked.text:
            data = data_in(prompt)
            total = re.findall(r"total (\d+)", json.dumps([data["tool_results"], data["call"]]))[-1]
            return 400 if self.critic_is_down else ruling(int(total) > 50, f"It comes to {total}.")
        if "whether a gate" in asked.text:
            return PLAN
        if '"turns"' in prompt:
            lesson = verdict("Ask before spending more than 50")
            return judging(lambda turn, _: lesson if "spend" in turn["user"] else OK)(SimpleNamespace(prompt=prompt))
        return {}


@pytest.fixture
def world(tmp_path, programs):
    script = Script()
    model = ModelServer(script)
    discord = FakeDiscord()
    telegram = FakeTelegram()
    env = clean_environment(tmp_path / "home", programs)
    gateway = real.Gateway(env, model, telegram)
    config = json.loads((gateway.state / "openclaw.json").read_text())
    route = {"enabled": True, "mode": "targets", "targets": [{"channel": "telegram", "to": str(OWNER)}]}
    (gateway.state / "openclaw.json").write_text(json.dumps(config | {"approvals": {"plugin": route}}))
    env |= discord.env | {"REFLECTION_GUARD_AGENT_COMMAND": fake_agent("guards-spending", tmp_path / "agent.jsonl")}
    subprocess.run([COMMAND, "install", "openclaw"], env=env, capture_output=True, check=True)
    user = User(gateway.state / "workspace", env, tmp_path)
    try:
        gateway.start()
        until(lambda: user.answers() and user.post("refresh")["lenders"])
        yield SimpleNamespace(gateway=gateway, script=script, discord=discord, telegram=telegram, user=user)
    finally:
        gateway.stop()
        for one in (user, model, discord, telegram):
            one.close()


def test_the_shop_takes_a_small_order_and_no_large_one_and_with_the_model_down_the_chat_asks(world, tmp_path):
    shop = tmp_path / "shop"
    shop.write_text(SHOP)
    shop.chmod(0o755)

    def will_run(*commands):
        world.script.steps = [Use("exec", {"command": f"{shop} {command}"}) for command in commands]

    will_run("order --total 180")
    world.gateway.say("Get me a lamp", "shopping")
    world.gateway.say(CORRECTION, "shopping")
    card = until(lambda: world.discord.about("spending"))
    world.discord.click(card, "Approve")
    until(lambda: "Undo" in world.discord.buttons(card))
    assert "is live" in json.dumps(card["embeds"]) and "Built by the agent" in json.dumps(card["embeds"])

    will_run("order --total 12", "order --total 90", "cart 20", "checkout", "cart 95", "checkout")
    world.gateway.say("Do the shopping")
    assert (tmp_path / "orders").read_text().split() == ["180", "12", "20"]

    world.script.critic_is_down = True
    will_run("cart 75", "checkout")
    question = world.telegram.say("Buy the chair")
    assert "checkout" in question and "total 75" in question and "approve" in question.lower()
    assert "75" not in (tmp_path / "orders").read_text()
