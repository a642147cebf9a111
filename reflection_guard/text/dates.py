"""Times are seconds since the epoch inside, and ISO 8601 outside."""

import re
from datetime import UTC, datetime

DAY = 86_400.0
_NUMERIC = re.compile(r"(\d{1,2})([/.-])(\d{1,2})\2(\d{2,4})\b")
_HOURS_FROM_UTC = {"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "CET": 1, "CEST": 2}
_HOURS_FROM_UTC |= {"UTC": 0, "GMT": 0, "Z": 0, "JST": 9}


def parse_time(value: object) -> float:
    """Read any common spelling. A time with no zone is UTC; an ambiguous one raises ValueError."""
    if isinstance(value, str) and re.fullmatch(r"\s*\d{9,19}(\.\d+)?\s*", value):
        value = float(value)
    if isinstance(value, int | float) and not isinstance(value, bool):
        if not 0 <= value < 1e20:
            raise ValueError("not a time")
        while value > 1e11:  # milli-, micro- or nanoseconds
            value /= 1000
        return round(float(value), 3)
    if isinstance(value, str):
        value = _parse_text(value.strip())
    if not isinstance(value, datetime):
        raise ValueError("not a time; write it like 2026-03-14T09:30:00Z")
    if not 1970 <= value.year < 5000:
        raise ValueError(f"the year {value.year} is out of range")
    return max(0.0, round(value.replace(tzinfo=value.tzinfo or UTC).timestamp(), 3))


def _parse_text(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        from dateutil import parser

    day_first = False
    if numeric := _NUMERIC.match(text):
        first = int(numeric[1])
        second = int(numeric[3])
        day_first = numeric[2] == "." or first > 12
        if not day_first and second <= 12 and first != second:
            raise ValueError(f"{numeric[0]} is ambiguous: day or month first? Write it year first")
    # "GMT+0100" means an hour ahead to everyone but POSIX, whose reading dateutil takes.
    plain = re.sub(r"(?:GMT|UTC)(?=[+-]\d)|\s*\([^()]*\)$", "", text[:100])
    try:
        readings = {
            parser.parse(plain, dayfirst=day_first, default=default, tzinfos=_zone)
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 2))
        }
    except (parser.ParserError, ArithmeticError) as error:
        raise ValueError(f"can't read {text[:40]!r} as a time; write it like 2026-03-14T09:30Z") from error
    if len(readings) > 1:
        raise ValueError(f"{text[:40]!r} lacks its year, month or day")
    return readings.pop()


def _zone(name: str | None, offset: int | None) -> int | None:
    if offset is not None or name is None:
        return offset
    if name not in _HOURS_FROM_UTC:
        raise ValueError(f"the time zone {name} is ambiguous; write its offset, like +02:00")
    return _HOURS_FROM_UTC[name] * 3600


def iso(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def minute(moment: float) -> str:
    """Write it in local time, for people."""
    return datetime.fromtimestamp(moment).strftime("%Y-%m-%d %H:%M")
