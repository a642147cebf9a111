"""The alerts channel is kept in step with the inbox, a few cards at a time."""

import hashlib
import json
import logging
import os
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

import discord

from reflection_guard.chat.discord import cards
from reflection_guard.chat.discord.cards import Card
from reflection_guard.errors import GuardError, StoreUnavailable
from reflection_guard.records import Record
from reflection_guard.review import inbox
from reflection_guard.review.inbox import Item
from reflection_guard.store.store import Store

log = logging.getLogger(__name__)

_OPEN_PROPOSALS = 5
_OPEN_OF_ANOTHER_KIND = 3
_OVERFLOW = "more"
_POST = "post "


class Post(Record):
    """A post is what we know of one card in Discord. It holds none of the card's text."""

    channel: int
    message: int | None = None  # None while a card may or may not have arrived
    shown: str = ""  # the card's digest
    mark: str = ""  # it ends the footer, so that a card whose answer was lost is found again
    waits: bool = True


def post_of(store: Store, key: str) -> Post | None:
    known = store.recall(_POST + key)
    return Post(**known) if known else None


class Channel:
    def __init__(
        self, store: Store, client: discord.Client, number: int, view: Callable[[str, Card], discord.ui.View]
    ) -> None:
        self._store = store
        self._client = client
        self._channel = client.get_partial_messageable(number)
        self._view = view

    async def bring_into_step(self) -> None:
        """A card that fails holds up no other. The first failure is raised at the end, so that it is tried again."""
        failures = []
        for key, item, card in self._wanted():
            try:
                await (self._show(key, card, waits=not item or item.waits) if card else self._take_down(key))
            except discord.HTTPException as error:
                failures.append(error)
        if failures:
            raise failures[0]

    def _wanted(self) -> list[tuple[str, Item | None, Card | None]]:
        """List each card as it should now be, or None for one that should go."""
        store = self._store
        known = {key: Post(**post) for key, post in store.recall_all(_POST).items() if key != _OVERFLOW}
        posts = {key: post for key, post in known.items() if post.channel == self._channel.id}
        items = {key: self._find(key) for key in posts}
        digest = self._find(store.recall("digest review") or "")
        if digest and digest.waits:
            items[digest.id] = digest
        waiting = [item for item in inbox.waiting(store) if not item.quiet]
        is_up = {key for key, post in posts.items() if post.waits or key.startswith("P")}
        room = Counter(item.kind for item in waiting if item.id in is_up)
        left_out = 0
        for item in (item for item in waiting if item.id not in is_up):
            if room[item.kind] < (_OPEN_PROPOSALS if item.kind == "proposal" else _OPEN_OF_ANOTHER_KIND):
                room[item.kind] += 1
                items[item.id] = item
            else:
                items.pop(item.id, None)
                left_out += 1
        wanted = [(key, item, cards.card(store, item) if item else None) for key, item in items.items()]
        return [*wanted, (_OVERFLOW, None, cards.overflow(left_out) if left_out else None)]

    def _find(self, key: str) -> Item | None:
        try:
            return inbox.find(self._store, key)
        except StoreUnavailable:
            raise
        except GuardError:  # it was forgotten
            return None

    async def _show(self, key: str, card: Card, *, waits: bool) -> None:
        post = post_of(self._store, key)
        if post and post.channel != self._channel.id:
            post = None
        if post and waits and not post.waits and not key.startswith("P"):  # an old card's edit would go unseen
            await self._take_down(key)
            post = None
        shown = hashlib.sha256(json.dumps([card.embed.to_dict(), card.buttons]).encode()).hexdigest()[:16]
        if post and post.shown == shown:
            return
        if post and not post.message:
            post.message = await self._arrived(key, post)
        post = post or Post(channel=self._channel.id, mark=os.urandom(4).hex())
        self._remember(key, post)
        try:
            await self._send(key, post, card)
        except discord.HTTPException as error:
            if error.status not in (400, 413):
                raise
            log.warning("Discord refused the card of %s, with the code %s.", key, error.code)
            await self._send(key, post, cards.refused(key))
        self._remember(key, post.but(shown=shown, waits=waits))

    async def _send(self, key: str, post: Post, card: Card) -> None:
        embed = card.embed.set_footer(text=_footer(key, post))
        view = self._view(key, card)
        if post.message:
            with suppress(discord.NotFound):  # someone has deleted it
                await self._channel.get_partial_message(post.message).edit(embed=embed, view=view)
        else:
            post.message = (await self._channel.send(embed=embed, view=view, nonce=f"{key}-{post.mark}"[-25:])).id

    async def _arrived(self, key: str, post: Post) -> int | None:
        """Find the card of an earlier try, which may have arrived without our hearing of it."""
        async for old in self._channel.history(limit=100):
            if old.author == self._client.user and any(one.footer.text == _footer(key, post) for one in old.embeds):
                return old.id
        return None

    async def _take_down(self, key: str) -> None:
        post = post_of(self._store, key)
        if not post:
            return
        message = post.channel == self._channel.id and (post.message or await self._arrived(key, post))
        if message:
            with suppress(discord.NotFound):
                await self._channel.get_partial_message(message).delete()
        self._store.remember(_POST + key, None)

    def _remember(self, key: str, post: Post) -> None:
        self._store.remember(_POST + key, post.model_dump())


def _footer(key: str, post: Post) -> str:
    return f"{key} · {post.mark}" if post.mark else key
