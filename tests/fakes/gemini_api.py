"""A scripted model that speaks the Gemini API."""

import json

from tests.fakes.loopback import LoopbackServer, QuietHandler
from tests.fakes.models import Asked, Use


class GeminiAsked(Asked):
    @property
    def text(self):
        return json.dumps([self.get("systemInstruction"), self["contents"]], ensure_ascii=False)

    @property
    def prompt(self):
        said = [content for content in self["contents"] if content["role"] == "user"]
        return "".join(part.get("text", "") for content in said for part in content["parts"])

    @property
    def last(self):
        return json.dumps(self["contents"][-1], ensure_ascii=False)


class GeminiServer(LoopbackServer):
    """Its `script` is like ModelServer's. It is asked only for the conversation, which streams.

    Gemini CLI's own chores, such as a compaction, don't stream. They get a summary, and are kept in `chores`.
    """

    def __init__(self, script=lambda asked: "Done."):
        self.script, self.requests, self.chores = script, [], []
        super().__init__(_Handler)


class _Handler(QuietHandler):
    def do_POST(self):
        fake, method = self.server.fake, self.path.partition("?")[0].rpartition(":")[2]
        asked = GeminiAsked(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        if method == "countTokens":
            return self._send({"totalTokens": 100})
        if method == "generateContent":
            fake.chores.append(asked)
            return self._send(_response("<state_snapshot>Work was done.</state_snapshot>"))
        if method != "streamGenerateContent":
            return self._send({}, 404)
        fake.requests.append(asked)
        if isinstance(answer := fake.script(asked), int):
            return self._send({"error": {"code": answer, "message": "scripted failure"}}, answer)
        self._send(f"data: {json.dumps(_response(answer))}\n\n", kind="text/event-stream")


def _response(answer):
    if isinstance(answer, Use):
        parts = [{"text": answer.said}] * bool(answer.said)
        parts.append({"functionCall": {"name": answer.tool, "args": answer.args}})
    else:
        parts = [{"text": answer if isinstance(answer, str) else json.dumps(answer)}]
    return {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 50_000, "candidatesTokenCount": 10, "totalTokenCount": 50_010},
    }
