"""Scripted models: one behind the Model interface, and one that speaks OpenAI's and Anthropic's HTTP."""

import inspect
import json
import uuid
from dataclasses import dataclass

from reflection_guard.llm.model import Completion
from tests.fakes.loopback import LoopbackServer, QuietHandler


class Scripted:
    """Gives its answers in order, and the last one for ever. An exception is raised; a function is called."""

    name = "scripted"

    def __init__(self, *answers, tokens=10, cost=None):
        self.answers, self.requests, self.tokens, self.cost = list(answers), [], tokens, cost

    async def complete(self, request):
        self.requests.append(request)
        answer = self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]
        answer = answer(request) if callable(answer) else answer
        answer = await answer if inspect.isawaitable(answer) else answer
        if isinstance(answer, Exception):
            raise answer
        return Completion(
            answer if isinstance(answer, str) else json.dumps(answer), self.name, self.tokens, 0, self.cost
        )


def verdict(*lessons, category="STYLE_VIOLATION"):
    return {"label": "CORRECTION", "category": category, "confidence": 0.9, "reasoning": "r", "lessons": list(lessons)}


OK = {"label": "OK", "confidence": 0.9}


def data_in(prompt):
    return json.loads(prompt.partition("<data>")[2].partition("</data>")[0])


def judging(answer=lambda turn, lessons: OK):
    """A script for batches, from one for a turn. It finds no gate for any lesson, and no match."""

    def script(request):
        data = data_in(request.prompt)
        if "turns" not in data:
            return {"mechanical": False, "reason": "It needs judgement."}
        given = [(turn, answer(turn, data["lessons"])) for turn in data["turns"]]
        return {"verdicts": [{"turn": turn["turn"], "quote": turn["user"]} | one for turn, one in given if one]}

    return script


IS_TRIAGE = "An AI assistant has a lesson to keep"
IS_THE_CRITIC = "You hold one turn of an AI assistant's work"
IS_A_FOLLOW_UP = "was told that its work broke"
IS_A_GATES_CRITIC = "is about to make a call that may be hard to undo"


def breach(lesson, quote, *, plain=True):
    return {"breaches": [{"lesson": lesson, "quote": quote, "why": "It goes against it.", "plain": plain}]}


def ruling(holds, fact="", leave=""):
    return {"answers": [{"number": 1, "fact": fact, "leave": leave, "statement_is": str(holds).lower()}]}


@dataclass
class Use:
    tool: str
    args: dict
    said: str = ""


class Asked(dict):
    """A request's body."""

    @property
    def text(self):
        return json.dumps([self.get("system"), self["messages"]], ensure_ascii=False)

    @property
    def prompt(self):
        contents = [message["content"] for message in self["messages"] if message["role"] == "user"]
        return "".join(c if isinstance(c, str) else "".join(part.get("text", "") for part in c) for c in contents)

    @property
    def last(self):
        return json.dumps(self["messages"][-1], ensure_ascii=False)


class ModelServer(LoopbackServer):
    """`script` takes a request and returns text, JSON, a Use, or an HTTP status. `count` gives its tokens."""

    def __init__(self, script=lambda asked: "Done."):
        self.script, self.requests = script, []
        self.count = lambda asked: 100
        super().__init__(_Handler)


class _Handler(QuietHandler):
    def do_GET(self):
        self._send({"data": [{"id": "m"}]}, 200 if self.path.endswith("/v1/models") else 404)

    def do_POST(self):
        asked = Asked(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        route = self.path.partition("?")[0]
        if not route.endswith(("/messages", "/chat/completions")):
            return self._send({}, 404)
        self.server.fake.requests.append(asked)
        answer = self.server.fake.script(asked)
        if isinstance(answer, int):
            return self._send({"error": {"message": "scripted failure"}}, answer)
        use = answer if isinstance(answer, Use) else None
        text = use.said if use else answer if isinstance(answer, str) else json.dumps(answer)
        (self._anthropic if route.endswith("/messages") else self._openai)(asked, text, use)

    def _openai(self, asked, text, use):
        message = {"role": "assistant", "content": text}
        if use:
            function = {"name": use.tool, "arguments": json.dumps(use.args)}
            message["tool_calls"] = [
                {"index": 0, "id": f"call{uuid.uuid4().hex[:9]}", "type": "function", "function": function}
            ]
        base, reason = {"id": "c", "created": 1, "model": "m"}, "tool_calls" if use else "stop"
        usage = {"usage": {"prompt_tokens": self.server.fake.count(asked), "completion_tokens": 10}}
        if not asked.get("stream"):
            return self._send(base | usage | {"choices": [{"index": 0, "message": message, "finish_reason": reason}]})
        chunks = [
            {"choices": [{"index": 0, "delta": message}]},
            {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]} | usage,
        ]
        events = [json.dumps(base | {"object": "chat.completion.chunk"} | chunk) for chunk in chunks]
        self._send("".join(f"data: {event}\n\n" for event in [*events, "[DONE]"]), kind="text/event-stream")

    def _anthropic(self, asked, text, use):
        usage = {"input_tokens": 100, "output_tokens": 10}
        message = {
            "id": f"msg_{uuid.uuid4().hex}",
            "type": "message",
            "role": "assistant",
            "model": asked["model"],
            "usage": usage,
        }
        if not asked.get("stream"):
            return self._send(message | {"content": [{"type": "text", "text": text}], "stop_reason": "end_turn"})
        blocks = [({"type": "text", "text": ""}, {"type": "text_delta", "text": text})] if text else []
        if use:
            start = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": use.tool, "input": {}}
            blocks.append((start, {"type": "input_json_delta", "partial_json": json.dumps(use.args)}))
        events = [{"type": "message_start", "message": message | {"content": []}}]
        for index, (start, delta) in enumerate(blocks):
            events += [
                {"type": "content_block_start", "index": index, "content_block": start},
                {"type": "content_block_delta", "index": index, "delta": delta},
                {"type": "content_block_stop", "index": index},
            ]
        events += [
            {"type": "message_delta", "delta": {"stop_reason": "tool_use" if use else "end_turn"}, "usage": usage},
            {"type": "message_stop"},
        ]
        self._send("".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events), kind="text/event-stream")
