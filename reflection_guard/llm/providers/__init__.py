"""The providers are tried in the order of `NAMES`. Each is a file that defines `PROVIDER`."""

from importlib import import_module
from typing import Any

from reflection_guard.llm.providers.provider import Provider

NAMES = ("gemini", "openai")


def named(name: str) -> Provider[Any]:
    provider: Provider[Any] = import_module(f"{__name__}.{name}").PROVIDER
    return provider
