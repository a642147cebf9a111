"""The providers are tried in the order of `NAMES`, and each is asked again after a passing failure.

Each is a file that defines `PROVIDER`. Every command imports these files, so they load their libraries late.
"""

import math
import re
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from importlib import import_module
from typing import Annotated, Any, Generic, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from reflection_guard.llm.model import Fault, Model, ModelError

NAMES = ("gemini", "openai")
T = TypeVar("T")
LONGEST_WAIT = 65.0  # a limit by the minute asks for up to 60 seconds
FIRST_DELAY = 1.0


def _url(value: str) -> str:
    if not re.match(r"https?://\S+$", value.strip()):
        raise ValueError("must start with http:// or https://")
    return value.strip().rstrip("/")


Url = Annotated[str, AfterValidator(_url)]


class Options(BaseModel):
    """A provider adds its own to these, and they all become settings."""

    model_config = ConfigDict(defer_build=True)

    model_timeout: float = Field(30, gt=0, description="Seconds to wait for a model's answer to one turn")
    model_retries: int = Field(2, ge=0, le=10, description="Retries after a 429, a 5xx or a timeout")


OptionsT = TypeVar("OptionsT", bound=Options)


@dataclass(frozen=True)
class Provider(Generic[OptionsT]):
    options: type[OptionsT]
    needs: str  # the option without which it is not set up
    make: Callable[[OptionsT], Model]
    terms: Callable[[OptionsT], str]  # for `install`: where the owner's words go, and whose tokens that spends
    variables: tuple[str, ...] = ()  # the provider's own usual names for its key, which count once the owner agrees


def named(name: str) -> Provider[Any]:
    provider: Provider[Any] = import_module(f"{__name__}.{name}").PROVIDER
    return provider


class PassingError(ModelError):
    """This failure may be over in a moment."""


async def with_retries(ask: Callable[[], Awaitable[T]], retries: int) -> T:
    import stamina

    # Each retry would be logged as a bare "stamina.retry_scheduled", on the terminal of `learn` too.
    stamina.instrumentation.set_on_retry_hooks([])
    retrying = stamina.AsyncRetryingCaller(
        attempts=retries + 1, timeout=None, wait_initial=FIRST_DELAY, wait_max=8 * FIRST_DELAY, wait_jitter=FIRST_DELAY
    )
    return await retrying(_pause, ask)


def _pause(error: BaseException) -> bool | float:
    if not isinstance(error, PassingError):
        return False
    return True if not error.retry_after else error.retry_after <= LONGEST_WAIT and error.retry_after


def fault_of(status: int) -> Fault:
    if status in (401, 402, 403, 404):
        return Fault.ACCOUNT
    return Fault.REFUSED if status in (400, 422) else Fault.OTHER


def is_passing(status: int) -> bool:
    return status in (408, 429) or status >= 500


def seconds_to_wait(given: object) -> float | None:
    """Read a Retry-After header, which is seconds or a date, or Google's "20s"."""
    try:
        seconds = float(str(given).removesuffix("s"))
    except ValueError:
        try:
            seconds = parsedate_to_datetime(str(given)).timestamp() - time.time()
        except ValueError:
            return None
    return max(0.0, seconds) if math.isfinite(seconds) else None
