"""A usage file's rows as columns, whatever its format."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trimtab.model.reduction import Doubles

REQUIRED = ("timestamp", "namespace", "workload", "container", "cpu_cores", "memory_bytes")
OPTIONAL = ("kind", "pod")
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


def first_impossible(values: Doubles, column: str) -> tuple[int, str] | None:
    """The row and the trouble with it. A column in the wrong unit would give sizes a thousand times off."""
    if column == "cpu_cores":
        wrong, expected = (values < 0) | (values > MOST_CORES), f"cores, from 0 to {MOST_CORES}"
    else:
        wrong, expected = (values < 0) | (values > MOST_BYTES), "bytes, from 0 to 128Ti"
    row = int(wrong.argmax()) if wrong.any() else None
    return None if row is None else (row, f"{column} is {values[row]:g}; it must be in {expected}")
