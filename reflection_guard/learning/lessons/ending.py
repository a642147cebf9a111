"""When a lesson ends, as in "Don't deploy until 10 January"."""

import re
from datetime import date, datetime, time, timedelta

_UNTIL = re.compile(r"\buntil (?P<day>[\w ,.-]{4,40}?)[.!]*\s*\Z", re.IGNORECASE)
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_DAY_AND_MONTH = re.compile(r"\d.*[a-z]{3}|[a-z]{3}.*\d", re.IGNORECASE)  # numbers alone may be a version


def end_of_day(day: str, said_at: float) -> float | None:
    """Return the local midnight that ends a day such as 2027-01-10, unless that is no day or was past already."""
    try:
        ends = datetime.combine(date.fromisoformat(day[:10]) + timedelta(days=1), time()).timestamp()
    except (ValueError, OverflowError):
        return None
    return ends if said_at < ends < datetime(4999, 1, 1).timestamp() else None


def end_in(text: str, said_at: float) -> float | None:
    """Return the end that a closing "until" and a plain date give. A date with no year is the next such day."""
    until = _UNTIL.search(text)
    if not until or not (_ISO_DAY.fullmatch(until["day"]) or _DAY_AND_MONTH.search(until["day"])):
        return None
    from dateutil import parser

    try:
        # Whatever the text leaves open differs between the two readings.
        one = parser.parse(until["day"], default=datetime(2000, 1, 1), ignoretz=True)
        other = parser.parse(until["day"], default=datetime(2004, 3, 2), ignoretz=True)
    except (parser.ParserError, ArithmeticError):
        return None
    if (one.month, one.day) != (other.month, other.day):
        return None
    this_year = date.fromtimestamp(said_at).year
    years = [one.year] if one.year == other.year else [this_year, this_year + 1]
    return next(filter(None, (end_of_day(f"{year}-{one:%m-%d}", said_at) for year in years)), None)
