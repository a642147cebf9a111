"""Loaded by every Python that the tests start: it keeps them on loopback and points Discord at the fake."""

import os
import sys


def loopback_only(event, arguments):
    if event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event == "socket.getaddrinfo":
        host = arguments[0]
    else:
        return
    if host not in ("127.0.0.1", "::1", "localhost", b"127.0.0.1", None):
        raise ConnectionRefusedError(f"tests reach only loopback, not {host}")


sys.addaudithook(loopback_only)

if (address := os.environ.get("FAKE_DISCORD")) and {"serve", "doctor"} & set(sys.orig_argv):
    import discord
    import yarl

    discord.http.Route.BASE = f"http://{address}/api"
    discord.gateway.DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL(f"ws://{address}/gateway")
