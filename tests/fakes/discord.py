"""Discord's REST API and gateway on loopback, as far as the bot uses them, with Discord's size limits."""

import asyncio
import itertools
import json
import threading

from aiohttp import web

from tests.support import until

TOKEN, CHANNEL, GUILD, APPROVER, STRANGER = "fake-token", 200, 300, 400, 401
ALL_PERMISSIONS = 1024 | 2048 | 16384 | 65536


def _user(key):
    return {"id": str(key), "username": f"user{key}", "discriminator": "0", "avatar": None}


def _json(body, status=200):
    return web.Response(body=json.dumps(body).encode(), status=status, headers={"Content-Type": "application/json"})


def _too_long(embed):
    def size(text):
        return len(text.encode("utf-16-le")) // 2

    parts = [
        (embed.get("title", ""), 256),
        (embed.get("description", ""), 4096),
        (embed.get("footer", {}).get("text", ""), 2048),
    ]
    parts += [pair for field in embed.get("fields", []) for pair in ((field["name"], 256), (field["value"], 1024))]
    return any(size(text) > limit for text, limit in parts) or sum(size(text) for text, _ in parts) > 6000


class FakeDiscord:
    def __init__(self):
        self.messages, self.callbacks, self.sockets = {}, [], []
        self.down, self.lose_answers, self.permissions = False, False, ALL_PERMISSIONS
        self.refuses = {}  # a word in a card's title, and the status that such a card always gets
        self._ids, self._loop = itertools.count(1000), asyncio.new_event_loop()
        app = web.Application()
        app.router.add_get("/gateway", self._gateway)
        app.router.add_route("*", "/api/{path:.*}", self._rest)
        self._runner = web.AppRunner(app, shutdown_timeout=0.1)
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._run(self._runner.setup())
        self._run(web.TCPSite(self._runner, "127.0.0.1", 0).start())
        self.address = f"127.0.0.1:{self._runner.addresses[0][1]}"
        self.env = {
            "FAKE_DISCORD": self.address,
            "REFLECTION_GUARD_DISCORD_TOKEN": TOKEN,
            "REFLECTION_GUARD_DISCORD_CHANNEL": str(CHANNEL),
            "REFLECTION_GUARD_DISCORD_APPROVERS": str(APPROVER),
        }

    def _run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(10)

    def close(self):
        self._run(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)

    def about(self, words):
        return next((m for m in list(self.messages.values()) if words in m["embeds"][0]["title"]), None)

    def card(self, key):
        return next(
            (m for m in list(self.messages.values()) if m["embeds"][0]["footer"]["text"].split()[0] == key), None
        )

    def form(self, message, label):
        """Click, and return the form that opens."""
        count = len(self.callbacks)
        self.click(message, label)
        return until(lambda: [one["data"] for one in self.callbacks[count:] if one.get("type") == 9])[0]

    def buttons(self, message):
        return {button["label"]: button["custom_id"] for row in message["components"] for button in row["components"]}

    def click(self, message, label, user=APPROVER, custom_id=None):
        self._interact(3, {"custom_id": custom_id or self.buttons(message)[label], "component_type": 2}, message, user)

    def submit(self, modal, message, user=APPROVER, **values):
        fields = [
            {"type": 18, "id": n, "component": {"type": 4, "id": n + 10, "custom_id": key, "value": value}}
            for n, (key, value) in enumerate(values.items())
        ]
        self._interact(5, {"custom_id": modal["custom_id"], "components": fields}, message, user)

    def _interact(self, kind, data, message, user):
        interaction = {"id": str(next(self._ids)), "application_id": "100", "type": kind, "token": "t", "version": 1}
        interaction |= {"data": data, "message": message, "user": _user(user), "attachment_size_limit": 1}
        interaction |= {"channel": {"id": str(CHANNEL), "type": 0}, "channel_id": str(CHANNEL)}
        self._run(
            self.sockets[-1].send_json({"op": 0, "s": next(self._ids), "t": "INTERACTION_CREATE", "d": interaction})
        )

    async def _gateway(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"op": 10, "d": {"heartbeat_interval": 40_000}})
        try:
            async for frame in socket:
                operation = json.loads(frame.data)["op"]
                if operation == 1:
                    await socket.send_json({"op": 11})
                elif operation in (2, 6):
                    ready = {
                        "user": _user(100),
                        "guilds": [],
                        "session_id": "s",
                        "application": {"id": "100", "flags": 0},
                    }
                    ready["resume_gateway_url"] = f"ws://{self.address}/gateway"
                    await socket.send_json({"op": 0, "s": 1, "t": "READY", "d": ready})
                    self.sockets.append(socket)
        finally:
            self.sockets = [other for other in self.sockets if other is not socket]
        return socket

    async def _rest(self, request):
        path, body = request.match_info["path"].split("/"), await request.json() if request.can_read_body else {}
        if self.down:
            return _json({"message": "down"}, 503)
        if path[0] == "interactions":
            self.callbacks.append(body)
            return _json({"interaction": {"id": path[1], "type": 3}})
        if path[0] == "webhooks":  # what follows an answer
            self.callbacks.append({"data": body})
            return _json(next(iter(self.messages.values())))
        if request.headers.get("Authorization") != f"Bot {TOKEN}":
            return _json({"message": "401: Unauthorized", "code": 0}, 401)
        if any(map(_too_long, body.get("embeds", []))):
            return _json({"message": "Invalid Form Body", "code": 50035}, 400)
        if any(len(row["components"]) > 5 for row in body.get("components", [])):
            return _json({"message": "Invalid Form Body", "code": 50035}, 400)
        for word, status in self.refuses.items():
            if any(word in embed["title"] for embed in body.get("embeds", [])):
                return _json({"message": "Blocked", "code": 200000}, status)
        match request.method, *path:
            case "GET", "users", "@me":
                return _json(_user(100))
            case "GET", "oauth2", *_:
                described = {
                    "name": "guard",
                    "description": "",
                    "icon": None,
                    "verify_key": "",
                    "owner": _user(APPROVER),
                }
                return _json({"id": "100", "bot_public": False, "bot_require_code_grant": False} | described)
            case _, "channels", channel, *_ if channel != str(CHANNEL):
                return _json({"message": "Unknown Channel", "code": 10003}, 404)
            case "GET", "channels", channel:
                return _json(
                    {
                        "id": channel,
                        "type": 0,
                        "guild_id": str(GUILD),
                        "name": "alerts",
                        "position": 0,
                        "permission_overwrites": [],
                    }
                )
            case "GET", "guilds", guild:
                everyone = {"id": guild, "name": "@everyone", "permissions": str(self.permissions)}
                return _json({"id": guild, "name": "home", "owner_id": str(APPROVER), "roles": [everyone]})
            case "GET", "guilds", _, "members", _:
                return _json({"user": _user(100), "roles": [], "joined_at": None, "flags": 0})
            case "GET", "channels", _, "messages":
                return _json([] if "before" in request.query else list(self.messages.values())[::-1])
            case "POST", "channels", channel, "messages":
                key = str(next(self._ids))
                blank = {
                    "content": "",
                    "attachments": [],
                    "mentions": [],
                    "mention_roles": [],
                    "components": [],
                    "type": 0,
                }
                blank |= {"pinned": False, "tts": False, "mention_everyone": False, "edited_timestamp": None}
                self.messages[key] = (
                    blank | body | {"id": key, "channel_id": channel, "author": _user(100), "content": ""}
                )
                return _json({"message": "lost"}, 503) if self.lose_answers else _json(self.messages[key])
            case "PATCH", "channels", _, "messages", key if key in self.messages:
                self.messages[key] |= body
                return _json(self.messages[key])
            case "DELETE", "channels", _, "messages", key if key in self.messages:
                del self.messages[key]
                return web.Response(status=204)
        return _json({"message": "Not Found", "code": 0}, 404)
