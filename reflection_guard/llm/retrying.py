"""A provider is asked again after a growing pause, or after as long as it says."""

import math
import time
from collections.abc import Awaitable, Callable
from email.utils import parsedate_to_datetime
from typing import TypeVar

from reflection_guard.llm.model import Fault, ModelError

T = TypeVar("T")
LONGEST_WAIT = 65.0  # a limit by the minute asks for up to 60 seconds


class PassingError(ModelError):
    """This failure may be over in a moment."""


async def with_retries(ask: Callable[[], Awaitable[T]], retries: int, first_delay: float) -> T:
    import stamina

    # Each retry would be logged as a bare "stamina.retry_scheduled", on the terminal of `learn` too.
    stamina.instrumentation.set_on_retry_hooks([])
    retrying = stamina.AsyncRetryingCaller(
        attempts=retries + 1, timeout=None, wait_initial=first_delay, wait_max=8 * first_delay, wait_jitter=first_delay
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
