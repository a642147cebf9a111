"""Every record is made of these parts, and is read from JSON by `parse`."""

import json
import re
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, ValidationError

from reflection_guard.errors import GuardError, TooLarge, explain
from reflection_guard.text.clean import MAX_NESTING, storable_json
from reflection_guard.text.dates import iso, parse_time

MAX_BODY = 32 * 1024 * 1024


def as_constant(value: object) -> object:
    """Spell "Not correction" and "style-violation" as NOT_CORRECTION and STYLE_VIOLATION."""
    return re.sub(r"[\s-]+", "_", value.strip()).upper() if isinstance(value, str) else value


def in_lower_case(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _list(value: object) -> object:
    if not isinstance(value, str):
        return [value] if isinstance(value, int) else value
    if value.lstrip().startswith("["):
        return json.loads(value)
    return [item.strip() for item in value.split(",") if item.strip()]


def _name(value: object) -> object:
    return str(value) if isinstance(value, int) and not isinstance(value, bool) else value


Listed = BeforeValidator(_list)  # a list, which may be written with commas
Moment = Annotated[float, BeforeValidator(parse_time), PlainSerializer(iso, when_used="json")]
Name = Annotated[str, Field(max_length=2000), BeforeValidator(_name)]


class Record(BaseModel):
    model_config = ConfigDict(defer_build=True)

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


M = TypeVar("M", bound=BaseModel)


def parse(shape: type[M], value: Any) -> M:
    """Read JSON bytes or decoded JSON into a record, or say which field is at fault."""
    try:
        if isinstance(value, bytes):
            if b"\\u0000" not in value:
                try:
                    return shape.model_validate_json(value)
                except ValidationError:
                    pass  # the slower way below takes lone surrogates, and names any real fault
            value = load_json(value.decode("utf-8-sig", "replace"))
        if not isinstance(value, dict):
            raise GuardError("expected a JSON object")
        return shape.model_validate(storable_json(value))
    except ValidationError as error:
        raise GuardError(explain(error)) from error


def load_json(text: str) -> Any:
    try:
        return json.loads(text, strict=False)
    except RecursionError as error:
        raise TooLarge(f"nested more than {MAX_NESTING} levels deep") from error
    except ValueError as error:
        raise GuardError(f"not valid JSON: {getattr(error, 'msg', error)}") from error


def in_scope(scope: str | None, project: str | None) -> bool:
    """No scope means everywhere. A project that is a folder includes the folders inside it."""
    if not scope:
        return True
    return project is not None and (project == scope or project.startswith(scope.rstrip("/") + "/"))
