"""Parrot, a provider whose model finds the same lesson in every turn."""

import json

from pydantic import Field

from reflection_guard.llm.model import Completion, Request
from reflection_guard.llm.providers import Options, Provider


class ParrotOptions(Options):
    parrot_says: str | None = Field(None, description="The lesson that it always finds")


class Parrot:
    name = "parrot"

    def __init__(self, options: ParrotOptions) -> None:
        self._lesson = options.parrot_says

    async def complete(self, request: Request) -> Completion:
        turns = json.loads(request.prompt.partition("<data>")[2].partition("</data>")[0]).get("turns", [])
        same = {"label": "OK", "confidence": 1, "lessons": [self._lesson]}
        return Completion(json.dumps({"verdicts": [same | {"turn": t["turn"], "quote": t["user"]} for t in turns]}))


PROVIDER = Provider(options=ParrotOptions, needs="parrot_says", make=Parrot, terms=lambda options: "a parrot.")
