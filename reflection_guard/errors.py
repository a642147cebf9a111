"""The errors that a user is meant to read."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class GuardError(Exception):
    """Its message names the cause and, where there is one, the next step."""


class TooLarge(GuardError):
    """Input past a stated limit on size or nesting."""


class StoreUnavailable(GuardError):
    """The database can't be used just now. Work waits in the queue file."""


class StoreCorrupt(StoreUnavailable):
    """The database is damaged or lost, and `restore` mends that."""


def explain(error: "ValidationError") -> str:
    """Each bad field with its fault. The values are left out, since they may be secret."""
    faults: dict[str, str] = {}
    for item in error.errors():
        field = ".".join(str(part) for part in item["loc"] if "[" not in str(part) and part != "str")
        message = "unknown key" if item["type"] == "extra_forbidden" else item["msg"]
        faults.setdefault(field, message.removeprefix("Value error, "))
    return "; ".join(f"{field}: {fault}" if field else fault for field, fault in faults.items())
