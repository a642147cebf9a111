"""A scripted model that speaks OpenAI's Responses API, the only one that Codex knows."""

import json
import uuid

from tests.fakes.loopback import LoopbackServer, QuietHandler
from tests.fakes.models import Use


class Asked(dict):
    """A request's body."""

    @property
    def text(self):
        return json.dumps([self.get("instructions"), self["input"]], ensure_ascii=False)

    @property
    def prompt(self):
        messages = [item for item in self["input"] if item.get("role") == "user"]
        return "".join(part.get("text", "") for message in messages for part in message["content"])

    @property
    def last(self):
        return json.dumps(self["input"][-1], ensure_ascii=False)


class ResponsesServer(LoopbackServer):
    """`script` is as ModelServer's. A Use with text for `args` is a freeform tool, and "a.b" is b in namespace a."""

    def __init__(self, script=lambda asked: "Done."):
        self.script, self.requests = script, []
        super().__init__(_Handler)


def _call(use):
    namespace, _, name = use.tool.rpartition(".")
    call = {"call_id": f"call_{uuid.uuid4().hex}", "name": name} | ({"namespace": namespace} if namespace else {})
    if isinstance(use.args, str):
        return call | {"type": "custom_tool_call", "input": use.args}
    return call | {"type": "function_call", "arguments": json.dumps(use.args)}


class _Handler(QuietHandler):
    def do_GET(self):
        self._send({}, 404)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if not self.path.endswith("/responses"):
            return self._send({}, 404)
        self.server.fake.requests.append(asked := Asked(json.loads(body)))
        answer = self.server.fake.script(asked)
        if isinstance(answer, int):
            return self._send({"error": {"message": "scripted failure"}}, answer)
        use = answer if isinstance(answer, Use) else None
        text = use.said if use else answer if isinstance(answer, str) else json.dumps(answer)
        message = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
        items = ([message | {"id": f"msg_{uuid.uuid4().hex}"}] if text else []) + ([_call(use)] if use else [])
        response = {"id": f"resp_{uuid.uuid4().hex}"}
        usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
        events = [
            {"type": "response.created", "response": response},
            *({"type": "response.output_item.done", "item": item} for item in items),
            {"type": "response.completed", "response": response | {"usage": usage}},
        ]
        self._send("".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events), kind="text/event-stream")
