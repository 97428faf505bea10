"""Durations and instants as people write them. Instants are whole seconds since the Unix epoch."""

import re
from datetime import UTC, datetime
from functools import lru_cache

MINUTE, HOUR, DAY = 60, 3600, 86400

_UNITS = {"w": 7 * DAY, "d": DAY, "h": HOUR, "m": MINUTE, "s": 1}
_PART = re.compile(r"(\d{1,9}(?:\.\d{1,9})?)([wdhms])", re.A)
_EPOCH = re.compile(r"\d{9,19}(?:\.\d*)?", re.A)
_YEAR_2200 = 7_258_118_400


@lru_cache(maxsize=256)
def parse_duration(text: str) -> int:
    text = text.strip()
    if not text or _PART.sub("", text):
        raise ValueError(f'"{text[:40]}" is not a duration; write it like 14d, 36h or 1h30m')
    return round(sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(text)))


def parse_time(text: str) -> int:
    """ISO 8601 (UTC where no offset is given), or Unix time in seconds or a finer unit."""
    text = text.strip()
    try:
        if _EPOCH.fullmatch(text):
            seconds = float(text)
            while seconds > 1e11:
                seconds /= 1000
        else:
            moment = datetime.fromisoformat(text.removesuffix(" UTC"))
            seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except ValueError:
        seconds = -1
    if not 0 <= seconds < _YEAR_2200:
        raise ValueError(f'"{text[:40]}" is not a time; write it like 2026-03-01T09:00:00Z, or as Unix seconds')
    return int(seconds)


def seconds_of(moment: datetime | None) -> int | None:
    return int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()) if moment else None


def iso_time(seconds: int) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def describe_time(seconds: int) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M UTC")


@lru_cache(maxsize=256)
def describe_duration(seconds: int) -> str:
    for unit in "dhm":
        if seconds >= _UNITS[unit]:
            return f"{seconds / _UNITS[unit]:.1f}".removesuffix(".0") + unit
    return f"{seconds}s"


def floor_to(seconds: int, step: int) -> int:
    return seconds // step * step
