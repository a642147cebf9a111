"""An answer that must wait for the disk or for the critic. Each transport waits in its own way."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True)
class Deferred(Generic[T]):
    future: Future[Any]
    seconds: float | None  # the longest wait; None for one that is short and must end
    finish: Callable[[], T]  # call it once, on the handler's thread, whether or not the future is done

    def wait(self) -> None:
        wait([self.future], self.seconds)


def then(answer: T | Deferred[T], change: Callable[[T], U]) -> U | Deferred[U]:
    if isinstance(answer, Deferred):
        finish = answer.finish
        return Deferred(answer.future, answer.seconds, lambda: change(finish()))
    return change(answer)


def waited(answer: T | Deferred[T]) -> T:
    if isinstance(answer, Deferred):
        answer.wait()
        return answer.finish()
    return answer


def result_or(future: Future[T], default: T) -> T:
    """Return the future's result, or the default if it is late, has failed or was cancelled."""
    return future.result() if future.done() and not future.cancelled() and not future.exception() else default


def done(result: T) -> Future[T]:
    future = Future[T]()
    future.set_result(result)
    return future
