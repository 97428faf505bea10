"""A usage file's rows as columns, whatever its format."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trimtab.model.errors import InputError
from trimtab.model.reduction import Doubles
from trimtab.model.words import listed

REQUIRED = ("timestamp", "namespace", "workload", "container", "cpu_cores", "memory_bytes")
NAMES = ("namespace", "kind", "workload", "container", "pod")
MOST_CORES = 4096
MOST_BYTES = 2**47


class Subject(NamedTuple):
    namespace: str
    kind: str
    workload: str
    container: str
    pod: str


class Samples(NamedTuple):
    subjects: Sequence[Subject]
    subject: NDArray[np.int64]
    """For each row, an index into `subjects`."""
    time: NDArray[np.int64]
    cpu: Doubles
    memory: Doubles


def column_name(header: str) -> str:
    return re.sub(r"[\s_-]+", "_", header.strip().strip("\"'").lower())


def find_columns(headers: Sequence[str], where: str) -> dict[str, int]:
    names = [column_name(header) for header in headers]
    if missing := [name for name in REQUIRED if name not in names]:
        raise InputError(f"{where}: no column {listed(missing, 6)}; a usage file needs {', '.join(REQUIRED)}")
    if repeated := [name for name in (*REQUIRED, "kind", "pod") if names.count(name) > 1]:
        raise InputError(f"{where}: the column {repeated[0]} is there twice")
    return {name: names.index(name) for name in (*REQUIRED, "kind", "pod") if name in names}


def first_impossible(values: Doubles, column: str) -> tuple[int, str] | None:
    """The row and the trouble with it. A column in the wrong unit would give sizes a thousand times off."""
    if column == "cpu_cores":
        wrong, expected = (values < 0) | (values > MOST_CORES), f"cores, from 0 to {MOST_CORES}"
    else:
        wrong, expected = (values < 0) | (values > MOST_BYTES), "bytes, from 0 to 128Ti"
    row = int(wrong.argmax()) if wrong.any() else None
    return None if row is None else (row, f"{column} is {values[row]:g}; it must be in {expected}")
