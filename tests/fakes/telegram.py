"""Telegram's Bot API on loopback, so that the gateway has a real chat channel to deliver on."""

import itertools
import json
import queue
import time
from contextlib import suppress

from tests.fakes.loopback import LoopbackServer, QuietHandler

OWNER, GUEST = 1001, 1002


class FakeTelegram(LoopbackServer):
    def __init__(self):
        self.updates, self.delivered, self.ids = queue.Queue(), queue.Queue(), itertools.count(1)
        super().__init__(_Handler)

    def message(self, chat, text):
        sender = {"id": chat, "is_bot": False, "first_name": "Someone"}
        return {
            "message_id": next(self.ids),
            "date": int(time.time()),
            "text": text,
            "from": sender,
            "chat": {"id": chat, "type": "private"},
        }

    def say(self, text, sender=OWNER):
        """Returns the reply that is delivered."""
        self.updates.put({"update_id": next(self.ids), "message": self.message(sender, text)})
        return self.delivered.get(timeout=90)


class _Handler(QuietHandler):
    def do_POST(self):
        telegram, method = self.server.fake, self.path.rpartition("/")[2].partition("?")[0]
        body, result = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}"), True
        if method == "getMe":
            result = {"id": 1, "is_bot": True, "first_name": "Assistant", "username": "assistant_bot"}
        elif method == "getWebhookInfo":
            result = {"url": ""}
        elif method == "getUpdates":
            result = []
            with suppress(queue.Empty):
                result = [telegram.updates.get(timeout=0.5)]
        elif method == "sendMessage":
            telegram.delivered.put(body["text"])
            result = telegram.message(int(body["chat_id"]), body["text"])
        self._send({"ok": True, "result": result})

    do_GET = do_POST
