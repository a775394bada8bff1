"""Read dates as people write them, wherever their spelling or their column leaves no doubt."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime

from dateutil import parser

from jaxreg.data.cells import DATE

SECONDS_A_DAY = 86_400
_YEAR_LAST = re.compile(r"(?<![-/.\d])(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{2,4})")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)日?")
_WHOLE_YEAR = re.compile(r"[1-9]\d{3}")
_CLOCK = re.compile(r"\d\d?:\d\d.*")


def day_comes_first(texts: Iterable[str], known: bool | None) -> bool | None:
    """Tell 31/01/2024 from 01/31/2024 by the first date that shows it. Points mean a day first."""
    found = [match for text in texts if (match := _YEAR_LAST.search(text))]
    for first, second in ((int(match[1]), int(match[3])) for match in found):
        if max(first, second) > 12:
            return first > 12
    return True if known is None and {match[2] for match in found} == {"."} else known


def to_days(text: str, day_first: bool | None) -> float | None:
    """Return the days since 1970, or None for what is no date or might be another one."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        try:
            moment = _parse(text, day_first)
        except (ValueError, OverflowError):
            return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / SECONDS_A_DAY


def _parse(text: str, day_first: bool | None) -> datetime:
    # dateutil would swap a day and a month that do not fit, so their order is settled here.
    if match := _YEAR_FIRST.search(text):
        year, month, day = match.groups()
    elif (match := _YEAR_LAST.search(text)) and (day_first is not None or match[1] == match[3]):
        year, month, day = match.group(4, 3, 1) if day_first else match.group(4, 1, 3)
    elif match:
        raise ValueError(text)
    if not (DATE.fullmatch(text) and _WHOLE_YEAR.search(_CLOCK.sub("", text))):
        raise ValueError(text)
    if match:
        text = text.replace(match[0], f"{datetime(int(year), int(month), int(day)):%Y-%m-%d}")
    return parser.parse(text, default=datetime(1970, 1, 1))
