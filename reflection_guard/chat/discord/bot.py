"""The bot stays connected to Discord, and takes the approvers' clicks and forms. `doctor` tries its way there."""

import asyncio
import logging
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, Self, cast
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import discord

from reflection_guard.chat.command import COMMAND, Changer
from reflection_guard.chat.discord import cards
from reflection_guard.chat.discord.channel import Channel, post_of
from reflection_guard.errors import GuardError
from reflection_guard.proposals import decisions
from reflection_guard.proposals.summary import as_lines, from_lines
from reflection_guard.review import deciding, inbox
from reflection_guard.settings import Settings
from reflection_guard.store.store import Store

log = logging.getLogger(__name__)
discord.VoiceClient.warn_nacl = False
discord.VoiceClient.warn_dave = False

_STYLES = {
    "approve": discord.ButtonStyle.success,
    "watch": discord.ButtonStyle.primary,
    "reject": discord.ButtonStyle.danger,
}
_FORM_TEXT = 4000
_OUTAGE = (discord.DiscordException, aiohttp.ClientError, OSError, GuardError)

Act = Callable[[str], Awaitable[str]]  # it is told who acts, and may return a line for them alone
_SETTINGS = ("discord_token", "discord_channel", "discord_approvers")
_NEEDED = {
    "view_channel": "View Channel",
    "send_messages": "Send Messages",
    "embed_links": "Embed Links",
    "read_message_history": "Read Message History",
}


class DiscordClient(discord.Client):
    def __init__(self, bot: "Bot") -> None:
        intents = discord.Intents(guilds=True)
        nobody = discord.AllowedMentions.none()
        super().__init__(intents=intents, allowed_mentions=nobody, max_messages=None, proxy=_proxy())
        self.bot = bot
        self.add_dynamic_items(Button)


class Button(discord.ui.DynamicItem[discord.ui.Button[Any]], template=r"guard:(?P<verb>[a-z]+):(?P<id>[A-Z0-9.]+)"):
    """All that a click needs is in its id, so buttons outlive a restart."""

    def __init__(self, verb: str, key: str, label: str = "") -> None:
        style = _STYLES.get(verb, discord.ButtonStyle.secondary)
        super().__init__(discord.ui.Button(label=label, style=style, custom_id=f"guard:{verb}:{key}"))
        self.verb = verb
        self.key = key

    @classmethod
    async def from_custom_id(cls, interaction: discord.Interaction, item: Any, match: re.Match[str], /) -> Self:
        return cls(match["verb"], match["id"])

    async def callback(self, interaction: discord.Interaction[Any]) -> None:
        await interaction.client.bot.clicked(interaction, self.verb, self.key)


def _view(key: str, card: cards.Card) -> discord.ui.View:
    view = discord.ui.View(timeout=None)
    for verb, label in card.buttons.items():
        view.add_item(Button(verb, key, label))
    view.stop()  # clicks reach us by their ids; a live view would only be kept for ever
    return view


class Form(discord.ui.Modal):
    def __init__(self, title: str, boxes: dict[str, tuple[str, str]], act: Callable[..., Awaitable[str]]) -> None:
        """Each box has a name, a label and a first text. `act` gets what was typed in each, and then who typed it."""
        super().__init__(title=title, timeout=900)
        self._act = act
        self._boxes: list[discord.ui.TextInput[Any]] = []
        for name, (label, text) in boxes.items():
            box = discord.ui.TextInput[Any](custom_id=name, style=discord.TextStyle.paragraph, default=text or None)
            self._boxes.append(box)
            self.add_item(discord.ui.Label(text=label, component=box))

    async def on_submit(self, interaction: discord.Interaction[Any]) -> None:
        await interaction.client.bot.carry_out(interaction, partial(self._act, *(box.value for box in self._boxes)))


class Bot:
    def __init__(self, store: Store, settings: Settings, wake: Callable[[], None], change: Changer) -> None:
        """`wake` tells the daemon that the store has changed."""
        self._store = store
        self._settings = settings
        self._wake = wake
        self._change = change
        self._changed = asyncio.Event()
        self._as_of: object = None

    def look(self) -> None:
        """The daemon calls it whenever the store may have changed. Some items lapse by the clock."""
        events = [self._store.last_event(kind) for kind in ("proposal", "lesson", "gate", "breach", "review", "stop")]
        now = (events, self._store.firings.count(unasked=True, speaker="agent"), time.time() // 3600)
        if now != self._as_of:
            self._as_of = now
            self._changed.set()

    async def run(self) -> None:
        """Run through any outage. What was missed is posted afterwards, since the store is the truth."""
        pause = 1.0
        while True:
            try:
                async with DiscordClient(self) as client, asyncio.TaskGroup() as tasks:
                    await client.login(_token(self._settings))
                    pause = 1.0
                    tasks.create_task(self._keep_in_step(client))
                    await client.connect()
                    raise ConnectionError("the connection closed")
            except Exception as error:
                log.warning("Discord: %r. `reflection-guard doctor` checks the setup.", error)
            pause = min(300, pause * 2)
            await asyncio.sleep(pause)

    async def _keep_in_step(self, client: DiscordClient) -> None:
        if not self._settings.discord_channel:
            log.error("Discord: discord_channel is not set, so nothing is posted.")
            return
        channel = Channel(self._store, client, self._settings.discord_channel, _view)
        pause = 1.0
        while True:
            self._changed.clear()
            try:
                await channel.bring_into_step()
            except _OUTAGE as error:
                log.warning("Discord: %r. It will be tried again.", error)
                pause = min(120, pause * 2)
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._changed.wait(), pause)
            else:
                pause = 1.0
                await self._changed.wait()

    async def clicked(self, interaction: discord.Interaction, verb: str, key: str) -> None:
        """Discord waits three seconds, and a write may wait longer. A form must be the answer, but it only reads."""
        try:
            self._require_an_approver(interaction)
            # Ids start again in a new workspace, so the button must be on the message that we posted.
            post = post_of(self._store, key)
            if not (post and interaction.message and post.message == interaction.message.id):
                raise GuardError("This message is out of date.")
            item = inbox.find(self._store, key)
            if verb not in cards.card(self._store, item).buttons:
                raise GuardError(f"{key} was decided already. {item.outcome}")
            form = self._form(verb, item)
        except GuardError as error:
            return await _tell(interaction, str(error))
        if form:
            await interaction.response.send_modal(form)
        else:
            await self.carry_out(interaction, partial(self._decide, cast(inbox.Verb, verb), key))

    def _form(self, verb: str, item: inbox.Item) -> Form | None:
        if verb == "change":
            labels = {"finding": "Your answer", "candidate": "The lesson, in your words"}
            box = (labels.get(item.kind, "What should be different?"), item.title if item.kind == "candidate" else "")
            return Form(f"Change {item.id}", {"words": box}, partial(self._changed_in_words, item.id))
        if verb != "edit":
            return None
        proposal = self._store.proposals.need(item.id)
        texts = {"stop": as_lines(proposal.stop), "allow": as_lines(proposal.allow)}
        if any(len(text) > _FORM_TEXT for text in texts.values()):
            raise GuardError(f"These examples are too long for a form. Use Change, or `proposals edit {item.id}`.")
        boxes = {name: (f"Must {name}, one to a line", text) for name, text in texts.items()}
        return Form(f"Examples for {item.id}", boxes, partial(self._edit, item.id))

    async def _decide(self, verb: inbox.Verb, key: str, who: str) -> str:
        if verb == "wrong":
            return deciding.wrong(self._store, key, who, COMMAND).text
        deciding.decide(self._store, verb, [key], who)
        return ""  # the card shows it

    async def _edit(self, key: str, stop: str, allow: str, who: str) -> str:
        decisions.edit_examples(self._store, key, from_lines(stop), from_lines(allow), who)
        return ""

    async def _changed_in_words(self, key: str, words: str, who: str) -> str:
        return (await asyncio.wrap_future(self._change(key, words, who))).text

    async def carry_out(self, interaction: discord.Interaction, act: Act) -> None:
        try:
            self._require_an_approver(interaction)
            await interaction.response.defer()
            line = await act(f"discord:{interaction.user.id}")
        except GuardError as error:
            line = str(error)
        self._wake()
        if line:
            await _tell(interaction, line)

    def _require_an_approver(self, interaction: discord.Interaction) -> None:
        if interaction.user.id not in self._settings.discord_approvers:
            raise GuardError("Only the listed approvers can decide this.")


async def _tell(interaction: discord.Interaction, text: str) -> None:
    send = interaction.followup.send if interaction.response.is_done() else interaction.response.send_message
    await send(cards.lines(text.splitlines(), 1800), ephemeral=True)


def _token(settings: Settings) -> str:
    return settings.discord_token.get_secret_value().strip() if settings.discord_token else ""


def _proxy() -> str | None:
    """Return the proxy that HTTPS_PROXY names, which discord.py does not read by itself."""
    address = getproxies().get("https")
    if not address or proxy_bypass(urlsplit(discord.http.Route.BASE).netloc):
        return None
    return address if "://" in address else f"http://{address}"


async def check(settings: Settings) -> str:
    """Return a line that says all is well, or raise a GuardError that says what isn't."""
    missing = [name for name in _SETTINGS if not getattr(settings, name)]
    if missing:
        raise GuardError(f"Discord needs the setting {' and '.join(missing)} too.")
    try:
        async with asyncio.timeout(15), discord.Client(intents=discord.Intents.none(), proxy=_proxy()) as client:
            await client.login(_token(settings))
            return await _channel(client, settings.discord_channel or 0)
    except discord.LoginFailure as error:
        raise GuardError(
            "Discord refused the token. Reset it on the application's Bot page, and set discord_token."
        ) from error
    except discord.NotFound as error:
        raise GuardError(
            f"Discord has no channel {settings.discord_channel}. Copy its id again for discord_channel."
        ) from error
    except discord.Forbidden as error:
        raise GuardError(
            "The bot can't see the channel. Invite it, and give it the View Channel permission."
        ) from error
    except (discord.DiscordException, aiohttp.ClientError, OSError) as error:
        raise GuardError(f"Discord can't be reached ({error!r}). Cards are posted when it is back.") from error


async def _channel(client: discord.Client, channel_id: int) -> str:
    channel = await client.fetch_channel(channel_id)
    if not isinstance(channel, discord.TextChannel) or client.user is None:
        raise GuardError(f"The channel {channel_id} is not a server's text channel.")
    guild = await client.fetch_guild(channel.guild.id)
    channel.guild = guild  # with its roles, which the permissions are worked out from
    granted = channel.permissions_for(await guild.fetch_member(client.user.id))
    if missing := [name for key, name in _NEEDED.items() if not getattr(granted, key)]:
        raise GuardError(f"In #{channel.name} the bot lacks the permission {', '.join(missing)}.")
    return f"Discord: the bot can post in #{channel.name}."
