"""A provider's file defines a `Provider`. Every command imports these files, so they load their libraries late."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from reflection_guard.llm.model import Model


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


T = TypeVar("T", bound=Options)


@dataclass(frozen=True)
class Provider(Generic[T]):
    options: type[T]
    needs: str  # the option without which it is not set up
    make: Callable[[T], Model]
    terms: Callable[[T], str]  # for `install`: where the owner's words go, and whose tokens that spends
    variables: tuple[str, ...] = ()  # the provider's own usual names for its key, which count once the owner agrees
