"""Telegram's Bot API on loopback, so that the gateway has a real chat channel to deliver on."""

import itertools
import json
import queue
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

OWNER, GUEST = 1001, 1002


class FakeTelegram:
    def __init__(self):
        self.updates, self.delivered, self.ids = queue.Queue(), queue.Queue(), itertools.count(1)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.telegram, self._server.handle_error = self, lambda *hung_up: None
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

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

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_POST(self):
        telegram, method = self.server.telegram, self.path.rpartition("/")[2].partition("?")[0]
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
        data = json.dumps({"ok": True, "result": result}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST
