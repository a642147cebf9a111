"""Keeps the alerts channel in step with the proposals, and takes the approvers' clicks."""

import asyncio
import hashlib
import json
import logging
import re
import time
from collections.abc import Callable
from typing import Any, Self

import aiohttp
import discord

from reflection_guard.chat.discord import cards
from reflection_guard.errors import GuardError
from reflection_guard.learning.lessons.news import waits_quietly
from reflection_guard.proposals import decisions
from reflection_guard.proposals.summary import as_lines, from_lines
from reflection_guard.records import Proposal
from reflection_guard.review.audit import weekly_digest
from reflection_guard.settings import Settings
from reflection_guard.store.store import Store

log = logging.getLogger(__name__)

_LABELS = {
    "approve": ("Approve", discord.ButtonStyle.success),
    "watch": ("Watch first", discord.ButtonStyle.primary),
    "edit": ("Edit examples", discord.ButtonStyle.secondary),
    "reject": ("Reject", discord.ButtonStyle.danger),
    "undo": ("Undo", discord.ButtonStyle.secondary),
}
_MODAL_TEXT = 4000
_OUTAGE = (discord.DiscordException, aiohttp.ClientError, OSError, GuardError)


class DiscordClient(discord.Client):
    bot: "Bot"


class Button(discord.ui.DynamicItem[discord.ui.Button[Any]], template=r"guard:(?P<verb>[a-z]+):(?P<id>P\d+)"):
    """All that a click needs is in its id, so buttons outlive a restart."""

    def __init__(self, verb: str, key: str) -> None:
        label, style = _LABELS[verb]
        super().__init__(discord.ui.Button(label=label, style=style, custom_id=f"guard:{verb}:{key}"))
        self.verb, self.key = verb, key

    @classmethod
    async def from_custom_id(cls, interaction: discord.Interaction, item: Any, match: re.Match[str], /) -> Self:
        return cls(match["verb"], match["id"])

    async def callback(self, interaction: discord.Interaction[Any]) -> None:
        await interaction.client.bot.clicked(interaction, self.verb, self.key)


class Editor(discord.ui.Modal):
    def __init__(self, bot: "Bot", proposal: Proposal) -> None:
        super().__init__(title=f"Examples for {proposal.id}", timeout=900)
        self.bot, self.key = bot, proposal.id
        self.boxes: list[discord.ui.TextInput[Any]] = []
        for name, examples in (("stop", proposal.stop), ("allow", proposal.allow)):
            if len(text := as_lines(examples)) > _MODAL_TEXT:
                raise GuardError(
                    f"These examples are too long for Discord. Use `reflection-guard proposals edit {proposal.id}`."
                )
            self.boxes.append(discord.ui.TextInput(custom_id=name, style=discord.TextStyle.paragraph, default=text))
            self.add_item(discord.ui.Label(text=f"Must {name}, one to a line", component=self.boxes[-1]))

    async def on_submit(self, interaction: discord.Interaction) -> None:
        def edit(who: str) -> None:
            stop, allow = (from_lines(box.value) for box in self.boxes)
            decisions.edit_examples(self.bot.store, self.key, stop, allow, who)

        await self.bot.decide(interaction, edit)


class Bot:
    def __init__(self, store: Store, settings: Settings, wake: Callable[[], None]) -> None:
        """`wake` tells the daemon that the store has changed."""
        self.store = store
        self.settings = settings
        self._wake = wake
        self._changed = asyncio.Event()
        self._as_of = -1
        self._hour = 0.0

    def look(self) -> None:
        """The daemon calls it whenever the store may have changed. Each hour the digest may be due."""
        hour = time.time() // 3600
        if self.store.last_event("proposal") != self._as_of or hour != self._hour:
            self._hour = hour
            self._changed.set()

    async def run(self) -> None:
        """Through any outage. What was missed is posted afterwards, since the store is the truth."""
        assert self.settings.discord_token
        discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False
        pause = 1.0
        while True:
            client = DiscordClient(
                intents=discord.Intents(guilds=True), allowed_mentions=discord.AllowedMentions.none(), max_messages=None
            )
            client.bot = self
            client.add_dynamic_items(Button)
            try:
                async with client, asyncio.TaskGroup() as tasks:
                    await client.login(self.settings.discord_token.get_secret_value().strip())
                    pause = 1.0
                    tasks.create_task(self._keep_in_step(client))
                    await client.connect()
                    raise ConnectionError("the connection closed")
            except Exception as error:
                log.warning("Discord: %r. `reflection-guard doctor` checks the setup.", error)
            await asyncio.sleep(pause := min(300, pause * 2))

    async def _keep_in_step(self, client: DiscordClient) -> None:
        if not self.settings.discord_channel:
            log.error("Discord: discord_channel is not set, so nothing is posted.")
            return
        channel, pause = client.get_partial_messageable(self.settings.discord_channel), 1.0
        while True:
            self._changed.clear()
            try:
                self._as_of = self.store.last_event("proposal")
                for proposal in self.store.proposals.all():
                    await self._show(client, channel, proposal)
                await self._take_down_forgotten(channel)
                await self._digest(channel)
            except _OUTAGE as error:
                log.warning("Discord: %r. It will be tried again.", error)
                await asyncio.sleep(pause := min(120, pause * 2))
            else:
                pause = 1.0
                await self._changed.wait()

    async def _show(self, client: DiscordClient, channel: discord.PartialMessageable, proposal: Proposal) -> None:
        key, embed = f"post {proposal.id}", cards.card(proposal)
        post = self.store.recall(key) or {}
        post = post if post.get("channel") == channel.id else {}
        shown = hashlib.sha256(json.dumps([embed.to_dict(), proposal.state]).encode()).hexdigest()[:16]
        if post.get("shown") == shown:
            return
        if not post and (proposal.state != "pending" or waits_quietly(self.store, proposal)):
            return
        view = discord.ui.View(timeout=None)
        for verb in cards.buttons(proposal):
            view.add_item(Button(verb, proposal.id))
        view.stop()  # clicks reach us by their ids; a live view would only be kept for ever
        if post and "message" not in post:  # an earlier try may have arrived without our hearing of it
            async for old in channel.history(limit=100):
                if old.author == client.user and any(e.footer.text == cards.footer(proposal) for e in old.embeds):
                    post["message"] = old.id
        if "message" in post:
            try:
                await channel.get_partial_message(post["message"]).edit(embed=embed, view=view)
            except discord.NotFound:
                log.info("The message for %s was deleted in Discord", proposal.id)
        else:
            self.store.remember(key, post := {"channel": channel.id})
            post["message"] = (
                await channel.send(embed=embed, view=view, nonce=f"{proposal.id}-{int(proposal.time)}")
            ).id
        self.store.remember(key, post | {"shown": shown})

    async def _take_down_forgotten(self, channel: discord.PartialMessageable) -> None:
        for key, post in self.store.recall_all("post ").items():
            if self.store.proposals.get(key) is None:
                if "message" in post and post["channel"] == channel.id:
                    try:
                        await channel.get_partial_message(post["message"]).delete()
                    except discord.NotFound:
                        log.info("The message for %s was gone already", key)
                self.store.remember(f"post {key}", None)

    async def _digest(self, channel: discord.PartialMessageable) -> None:
        with weekly_digest(self.store) as lines:
            if lines:
                embed = discord.Embed(title="This week's tidy-up", description=cards.plain("\n".join(lines), 3500))
                await channel.send(embed=embed, nonce=f"digest-{int(self.store.now() // 86400)}")

    async def clicked(self, interaction: discord.Interaction, verb: str, key: str) -> None:
        store = self.store
        actions: dict[str, Callable[[str], object]] = {
            "approve": lambda who: decisions.approve(store, key, who),
            "watch": lambda who: decisions.approve(store, key, who, shadow=True),
            "reject": lambda who: decisions.reject(store, key, who),
            "undo": lambda who: decisions.undo(store, key, who),
            "edit": lambda who: Editor(self, store.proposals.need(key)),
        }

        def act(who: str) -> object:
            # Ids start again in a new workspace, so the button must be on the message that we posted.
            if not interaction.message or (store.recall(f"post {key}") or {}).get("message") != interaction.message.id:
                raise GuardError("This message is out of date.")
            if verb != "edit" and verb not in cards.buttons(proposal := store.proposals.need(key)):
                raise GuardError(f"{key} is {proposal.state} already.")
            return actions[verb](who)

        await self.decide(interaction, act, opens_a_form=verb == "edit")

    async def decide(
        self, interaction: discord.Interaction, act: Callable[[str], object], *, opens_a_form: bool = False
    ) -> None:
        """Discord waits three seconds, and a write may wait longer. A form must be the answer, but it only reads."""
        response = interaction.response
        try:
            if interaction.user.id not in self.settings.discord_approvers:
                raise GuardError("Only the listed approvers can decide this.")
            if not opens_a_form:
                await response.defer()
            result = act(f"discord:{interaction.user.id}")
        except GuardError as error:
            send = interaction.followup.send if response.is_done() else response.send_message
            await send(cards.plain(str(error), 1500), ephemeral=True)
            return
        self._wake()
        if isinstance(result, Editor):
            await response.send_modal(result)
