"""This module finds the way to Discord, and tries it for `doctor`."""

import asyncio
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import discord

from reflection_guard.errors import GuardError
from reflection_guard.settings import Settings

_NEEDED = {
    "view_channel": "View Channel",
    "send_messages": "Send Messages",
    "embed_links": "Embed Links",
    "read_message_history": "Read Message History",
}


def proxy() -> str | None:
    """Return the proxy that HTTPS_PROXY names, which discord.py does not read by itself."""
    address = getproxies().get("https")
    if not address or proxy_bypass(urlsplit(discord.http.Route.BASE).netloc):
        return None
    return address if "://" in address else f"http://{address}"


async def check(settings: Settings) -> str:
    """Return a line that says all is well, or raise a GuardError that says what isn't."""
    if not (settings.discord_token and settings.discord_channel and settings.discord_approvers):
        missing = [
            name for name in ("discord_token", "discord_channel", "discord_approvers") if not getattr(settings, name)
        ]
        raise GuardError(f"Discord needs the setting {' and '.join(missing)} too.")
    discord.VoiceClient.warn_nacl = False
    discord.VoiceClient.warn_dave = False
    try:
        async with asyncio.timeout(15), discord.Client(intents=discord.Intents.none(), proxy=proxy()) as client:
            await client.login(settings.discord_token.get_secret_value().strip())
            return await _channel(client, settings.discord_channel)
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
