"""Reads samples from CSV, as programs and spreadsheets write it."""

import csv
import io
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import count, islice, repeat
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from trimtab.model.clock import parse_time
from trimtab.model.errors import InputError
from trimtab.model.reduction import Doubles
from trimtab.sources.usage_file.samples import (
    NAMES,
    REQUIRED,
    Samples,
    Subject,
    column_name,
    find_columns,
    first_impossible,
)

_DELIMITERS = ",;\t|"
_LINES_BEFORE_HEADER = 10
_ROWS_AT_ONCE = 2000
_NO_VALUE = frozenset({"", "na", "n/a", "#n/a", "null", "none", "-"})
_DECIMAL_COMMA = re.compile(r"(?:0,\d+|\d+,(?:\d{1,2}|\d{4,}))(?:[eE][-+]?\d+)?")


def read_csv(text: str, name: str) -> Samples:
    lines = io.StringIO(text, newline=None)
    header_line, delimiter, headers = _find_header(lines)
    columns = find_columns(headers, f"{name}:{header_line}")
    start = lines.tell()

    def rows() -> "csv._reader":  # type: ignore[name-defined]
        lines.seek(start)
        return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)

    def refuse(row: int, problem: str) -> NoReturn:
        reader = rows()
        next(islice(filter(_has_values, reader), row, None))
        raise InputError(f"{name}:{header_line + reader.line_num}: {problem}")

    reader = rows()
    try:
        return _Columns(columns, len(headers), refuse).read(filter(_has_values, reader), name)
    except csv.Error as error:
        raise InputError(f"{name}:{header_line + reader.line_num}: broken CSV: {error}") from None


def _has_values(row: list[str]) -> bool:
    return bool(row) and (bool(row[0].strip()) or any(map(str.strip, row)))


def _find_header(lines: io.StringIO) -> tuple[int, str, list[str]]:
    """A spreadsheet may put a title above it."""
    first: list[str] = []
    for number in range(1, _LINES_BEFORE_HEADER + 1):
        line = lines.readline(2**16).rstrip("\n")
        delimiter = max(_DELIMITERS, key=line.count)
        headers = line.split(delimiter)
        first = first or headers
        if sum(column_name(header) in REQUIRED for header in headers) >= 3:
            return number, delimiter, headers
    return 1, ",", first


class _Times(dict[str, int]):
    def __missing__(self, text: str) -> int:
        self[text] = parse_time(text)
        return self[text]


class _Columns:
    """Converts a few thousand rows at a time, column by column, which keeps the loops in C."""

    def __init__(self, columns: dict[str, int], width: int, refuse: Callable[[int, str], NoReturn]) -> None:
        self._columns, self._width, self._refuse = columns, width, refuse
        self._subjects: dict[tuple[str, ...], int] = defaultdict(count().__next__)
        self._times = _Times()
        self._first_row = 0

    def read(self, rows: Iterator[list[str]], name: str) -> Samples:
        parts = []
        while chunk := list(islice(rows, _ROWS_AT_ONCE)):
            parts.append(self._convert(chunk))
            self._first_row += len(chunk)
        if not parts:
            raise InputError(f"{name}: it has a header but no rows")
        subject, time, cpu, memory = (np.concatenate(column) for column in zip(*parts, strict=True))
        subjects = [Subject(*map(str.strip, names)) for names in self._subjects]
        for index, each in enumerate(subjects):
            if not (each.namespace and each.workload and each.container):
                self._refuse(int((subject == index).argmax()), "namespace, workload and container cannot be empty")
        return Samples(subjects, subject, time, cpu, memory)

    def _convert(self, chunk: list[list[str]]) -> tuple[NDArray[np.int64], NDArray[np.int64], Doubles, Doubles]:
        if set(map(len, chunk)) != {self._width}:
            self._check_widths(chunk)
        cells = list(zip(*chunk, strict=False))
        names = (cells[self._columns[name]] if name in self._columns else repeat("") for name in NAMES)
        subject = np.fromiter(map(self._subjects.__getitem__, zip(*names, strict=False)), np.int64, len(chunk))
        time = self._each(cells[self._columns["timestamp"]], self._times.__getitem__, "timestamp").astype(np.int64)
        return subject, time, self._numbers(cells, "cpu_cores"), self._numbers(cells, "memory_bytes")

    def _check_widths(self, chunk: list[list[str]]) -> None:
        for index, row in enumerate(chunk):
            if len(row) <= max(self._columns.values()) or any(map(str.strip, row[self._width :])):
                self._refuse(self._first_row + index, f"{len(row)} values, where the header has {self._width}")

    def _numbers(self, cells: list[tuple[str, ...]], column: str) -> Doubles:
        texts = cells[self._columns[column]]
        try:
            values = np.fromiter(map(float, texts), np.float64, len(texts))
        except ValueError:
            values = self._each(texts, _number, column)
        if trouble := first_impossible(values, column):
            self._refuse(self._first_row + trouble[0], trouble[1])
        return values

    def _each(self, texts: Sequence[str], parse: Callable[[str], float], column: str) -> Doubles:
        values: list[float] = []
        try:
            values.extend(map(parse, texts))
        except ValueError as error:
            self._refuse(self._first_row + len(values), f"{column}: {error}")
        return np.array(values, np.float64)


def _number(text: str) -> float:
    text = text.strip()
    if text.lower() in _NO_VALUE:
        return math.nan
    try:
        return float(text.replace(",", ".") if _DECIMAL_COMMA.fullmatch(text) else text)
    except ValueError:
        advice = (
            "use a point for decimals, and no thousands separator" if re.search(r"\d[,. ']\d", text) else "give no unit"
        )
        raise ValueError(f'"{text[:40]}" is not a plain number; {advice}') from None
