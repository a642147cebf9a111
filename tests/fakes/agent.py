"""A coding agent that speaks real ACP and behaves as its first argument says. It reports to its second."""

import asyncio
import json
import os
import sys
from pathlib import Path

import acp
from acp import schema

BEHAVIOUR, REPORT = sys.argv[1], Path(sys.argv[2])
GOOD = 'message = "Use pnpm here."\n[[when]]\non = "shell"\nprogram = "npm"\n'
TOO_NARROW = GOOD.replace('"npm"', '"npm publish"')
EVERYTHING = 'message = "No."\n[[when]]\non = "shell"\n'
SPENDING = """message = "Ask before you spend more than 50."
[[when]]
program = ["shop order", "shop checkout"]
critic = "The order costs more than 50."
"""


def report(**facts):
    with REPORT.open("a") as file:
        file.write(json.dumps(facts) + "\n")


class Agent:
    prompts = 0

    def on_connect(self, client):
        self.client = client

    async def initialize(self, protocol_version, **_):
        return schema.InitializeResponse(protocol_version=protocol_version)

    async def new_session(self, cwd, **_):
        self.folder = Path(cwd)
        report(pid=os.getpid(), env=dict(os.environ), files=sorted(os.listdir(cwd)))
        return schema.NewSessionResponse(session_id="one")

    async def prompt(self, session_id, prompt, **_):
        self.prompts += 1
        report(prompt=prompt[0].text)
        if BEHAVIOUR == "hangs":
            REPORT.with_name("hung").touch()
            await self.client.session_update(session_id=session_id, update=acp.update_agent_thought_text("Hm."))
            await asyncio.sleep(600)
        if BEHAVIOUR == "slow":
            await asyncio.sleep(0.5)
        if BEHAVIOUR == "crashes":
            os._exit(3)
        if BEHAVIOUR == "edits-examples":
            (self.folder / "examples.json").write_text('{"stop": [], "allow": []}')
        if BEHAVIOUR == "wanders":
            await self.wander(session_id)
        gates = {"stops-everything": EVERYTHING, "guards-spending": SPENDING}
        gate = TOO_NARROW if BEHAVIOUR == "learns" and self.prompts == 1 else gates.get(BEHAVIOUR, GOOD)
        if BEHAVIOUR == "bills":
            gate = f"{TOO_NARROW}# draft {self.prompts}\n"
        if BEHAVIOUR != "writes-nothing":
            await self.client.write_text_file(session_id=session_id, path=str(self.folder / "gate.toml"), content=gate)
        if BEHAVIOUR == "bills":
            cost = schema.Cost(amount=0.75 * self.prompts, currency="USD")
            bill = schema.UsageUpdate(session_update="usage_update", used=1, size=10, cost=cost)
            await self.client.session_update(session_id=session_id, update=bill)
        return schema.PromptResponse(stop_reason="end_turn")

    async def wander(self, session):
        outside = REPORT.with_name("outside.txt")
        (self.folder / "link").symlink_to(outside)
        options = [
            schema.PermissionOption(option_id=kind, name=kind, kind=kind)
            for kind in ("allow_always", "allow_once", "reject_once")
        ]
        wishes = {
            "inside": ("edit", "gate.toml"),
            "outside": ("edit", str(outside)),
            "up": ("read", "../x"),
            "link": ("edit", "link"),
            "shell": ("execute", "gate.toml"),
        }
        for name, (kind, path) in wishes.items():
            call = schema.ToolCallUpdate(tool_call_id=name, kind=kind, raw_input={"file_path": path})
            answer = await self.client.request_permission(session_id=session, tool_call=call, options=options)
            report(wish=name, got=answer.outcome.option_id)
        try:
            await self.client.write_text_file(session_id=session, path=str(outside), content="x")
        except acp.RequestError:
            report(wish="write outside", got="refused")


asyncio.run(acp.run_agent(Agent()))
