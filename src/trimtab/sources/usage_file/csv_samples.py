"""Reads samples from CSV, as programs and spreadsheets write it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import count, islice, repeat

import numpy as np
from numpy.typing import NDArray

from trimtab.model.clock import parse_time
from trimtab.model.errors import InputError
from trimtab.model.reduction import Doubles
from trimtab.sources.sheets import CsvSheet, number
from trimtab.sources.usage_file.samples import (
    NAMES,
    OPTIONAL,
    REQUIRED,
    Samples,
    Subject,
    first_impossible,
)

_ROWS_AT_ONCE = 2000


def read_csv(text: str, name: str) -> Samples:
    return _Columns(CsvSheet(text, name, REQUIRED, OPTIONAL)).read(name)


class _Times(dict[str, int]):
    def __missing__(self, text: str) -> int:
        self[text] = parse_time(text)
        return self[text]


class _Columns:
    """Converts a few thousand rows at a time, column by column, which keeps the loops in C."""

    def __init__(self, sheet: CsvSheet) -> None:
        self._sheet, self._columns, self._refuse = sheet, sheet.columns, sheet.refuse
        self._subjects: dict[tuple[str, ...], int] = defaultdict(count().__next__)
        self._times = _Times()
        self._first_row = 0

    def read(self, name: str) -> Samples:
        parts, rows = [], self._sheet.all_rows()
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
        if set(map(len, chunk)) != {self._sheet.width}:
            for index, row in enumerate(chunk, self._first_row):
                self._sheet.check_width(index, row)
        cells = list(zip(*chunk, strict=False))
        names = (cells[self._columns[name]] if name in self._columns else repeat("") for name in NAMES)
        subject = np.fromiter(map(self._subjects.__getitem__, zip(*names, strict=False)), np.int64, len(chunk))
        time = self._each(cells[self._columns["timestamp"]], self._times.__getitem__, "timestamp").astype(np.int64)
        return subject, time, self._numbers(cells, "cpu_cores"), self._numbers(cells, "memory_bytes")

    def _numbers(self, cells: list[tuple[str, ...]], column: str) -> Doubles:
        texts = cells[self._columns[column]]
        try:
            values = np.fromiter(map(float, texts), np.float64, len(texts))
        except ValueError:
            values = self._each(texts, number, column)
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
