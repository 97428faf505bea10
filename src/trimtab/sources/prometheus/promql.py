"""Builds selectors in which a name is only ever text."""

import json
import re
from collections.abc import Iterable, Iterator

LABEL_NAME = re.compile(r"[a-zA-Z_][a-zA-Z0-9_]*")
CONTAINERS_ONLY = ('container!=""', 'container!="POD"')

_RE2_SPECIAL = re.compile(r"([\\.+*?()|\[\]{}^$])")
_LONGEST_ALTERNATION = 3000  # Proxies commonly refuse URLs over 8 KiB.


def equals(label: str, value: str) -> str:
    return f"{label}={json.dumps(value, ensure_ascii=False)}"


def one_of(label: str, values: Iterable[str], suffix: str = "") -> str:
    """`suffix` is a regular expression that may follow the value."""
    names = sorted(values)
    if len(names) == 1 and not suffix:
        return equals(label, names[0])
    pattern = "|".join(_RE2_SPECIAL.sub(r"\\\1", name) for name in names)
    return f"{label}=~{json.dumps(f'({pattern}){suffix}' if suffix else pattern, ensure_ascii=False)}"


def in_short_groups(values: Iterable[str]) -> Iterator[list[str]]:
    """Groups that each fit in one selector."""
    group: list[str] = []
    length = 0
    for value in sorted(values):
        if group and length + len(value) > _LONGEST_ALTERNATION:
            yield group
            group, length = [], 0
        group.append(value)
        length += len(value) + 3
    if group:
        yield group


def selector(metric: str, *matchers: str) -> str:
    return f"{metric}{{{','.join(matchers)}}}"
