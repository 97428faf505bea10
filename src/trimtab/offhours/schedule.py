"""kube-downscaler's time specs, judged for many instants at once."""

import re
from collections.abc import Iterator
from datetime import datetime
from functools import cache, lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
from numpy.typing import NDArray

from trimtab.model.clock import DAY, MINUTE

Times = NDArray[np.int64]
Answers = NDArray[np.int8]
NO, YES, FAILS = 0, 1, -1

_DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_THURSDAY = 3  # The weekday of the Unix epoch.
_QUARTER_HOUR = 15 * MINUTE  # Clocks change on one.
_WEEKLY = re.compile(r"(?:(\w{3})-(\w{3}) )?(\d\d):(\d\d)-(\d\d):(\d\d)(?: (\S+))?", re.A)
_STAMP = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d[+-]\d\d:\d\d"
_SPAN = re.compile(f"({_STAMP})-({_STAMP})", re.A)
_EXAMPLE = 'Write it like "Mon-Fri 07:00-19:00 Europe/Berlin".'


class Defaults(NamedTuple):
    """For items that leave out the zone, or the zone and days."""

    zone: str = ""
    days: str = ""


class Flaw(NamedTuple):
    code: str
    problem: str
    fix: str


class Weekly(NamedTuple):
    days: tuple[int, ...]
    start: int
    end: int
    """Minutes of the local day. They do not wrap midnight."""
    zone: ZoneInfo

    def holds(self, times: Times) -> NDArray[np.bool_]:
        days, seconds = np.divmod(times + _offsets(self.zone, times.tobytes()), DAY)
        is_in_hours: NDArray[np.bool_] = (self.start * MINUTE <= seconds) & (seconds < self.end * MINUTE)
        return is_in_hours & np.isin((days + _THURSDAY) % 7, self.days)


class Span(NamedTuple):
    start: int
    end: int

    def holds(self, times: Times) -> NDArray[np.bool_]:
        return (self.start <= times) & (times <= self.end)


_ALWAYS = Span(-(2**62), 2**62)


@lru_cache(maxsize=4096)
def parse_spec(spec: str, defaults: Defaults) -> tuple[Weekly | Span | Flaw, ...]:
    if spec.lower() in ("always", "never"):
        return (_ALWAYS,) if spec.lower() == "always" else ()
    return tuple(_item(text.strip(), defaults) for text in spec.split(","))


def matches(spec: str, times: Times, defaults: Defaults) -> Answers:
    """Items are tried from the left, so a bad one fails only where no earlier one matched."""
    answers = np.full(len(times), NO, np.int8)
    for item in parse_spec(spec, defaults):
        if isinstance(item, Flaw):
            answers[answers == NO] = FAILS
            break
        answers[item.holds(times)] = YES
    return answers


def flaws(spec: str, defaults: Defaults) -> Iterator[Flaw]:
    for text, item in zip(spec.split(","), parse_spec(spec, defaults), strict=False):
        never = f'"{text.strip()[:80]}" never matches'
        if isinstance(item, Flaw):
            yield item
        elif isinstance(item, Span) and item.start > item.end:
            yield Flaw("schedule-never-matches", f"{never}: it ends before it starts", "Put the earlier time first.")
        elif isinstance(item, Weekly) and item.start >= min(item.end, DAY // MINUTE):
            fix = "Split it in two: one item until 24:00, and one from 00:00 on the days after."
            yield Flaw("schedule-never-matches", f"{never}: times do not wrap midnight", fix)


def _item(text: str, defaults: Defaults) -> Weekly | Span | Flaw:
    unreadable = Flaw("schedule-unreadable", f'"{text[:80]}" is not a time spec', _EXAMPLE)
    if span := _SPAN.fullmatch(text):
        try:
            return Span(*(int(datetime.fromisoformat(each).timestamp()) for each in span.groups()))
        except (ValueError, OverflowError):
            return unreadable
    if not (weekly := _WEEKLY.fullmatch(text)):
        return unreadable
    first, last, *clock, zone_name = weekly.groups()
    if first is None:
        first, _, last = defaults.days.partition("-")
    zone_name = zone_name or defaults.zone
    if not (zone_name and first.lower() in _DAYS and last.lower() in _DAYS):
        return unreadable
    if not (zone := _zone(zone_name)):
        fix = "Use an IANA name of letters, / and _ only, such as Asia/Bangkok."
        return Flaw("unknown-zone", f'"{zone_name[:80]}" is not a zone that the downscaler knows', fix)
    start, stop = _DAYS.index(first.lower()), _DAYS.index(last.lower())
    days = tuple((start + step) % 7 for step in range((stop - start) % 7 + 1))
    return Weekly(days, int(clock[0]) * 60 + int(clock[1]), int(clock[2]) * 60 + int(clock[3]), zone)


@cache
def _zone_names() -> dict[str, str]:
    names = available_timezones() - {"localtime", "Factory"}
    return {name.lower(): name for name in names if re.fullmatch("[A-Za-z/_]+", name)}


def _zone(name: str) -> ZoneInfo | None:
    return ZoneInfo(known) if (known := _zone_names().get(name.lower())) else None


@lru_cache(maxsize=64)
def _offsets(zone: ZoneInfo, times: bytes) -> Times:
    quarters, places = np.unique(np.frombuffer(times, np.int64) // _QUARTER_HOUR, return_inverse=True)
    offsets = (datetime.fromtimestamp(each * _QUARTER_HOUR, zone).utcoffset() for each in quarters.tolist())
    return np.array([each.total_seconds() if each else 0 for each in offsets], np.int64)[places]
