"""Correct your AI assistant once. `Guard` is the way in from Python."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from reflection_guard.errors import GuardError
    from reflection_guard.guard import Guard

__version__ = "0.3.0"
__all__ = ["Guard", "GuardError", "__version__"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that the command line starts quickly.
    from importlib import import_module

    homes = {"Guard": "guard", "GuardError": "errors"}
    if name not in homes:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{homes[name]}"), name)
