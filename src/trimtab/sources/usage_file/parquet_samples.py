"""Reads samples from Parquet, through the optional pyarrow."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from trimtab.model.clock import parse_time
from trimtab.model.errors import InputError
from trimtab.model.reduction import Doubles
from trimtab.sources.sheets import find_columns
from trimtab.sources.usage_file.samples import NAMES, OPTIONAL, REQUIRED, Samples, Subject, first_impossible

MOST_ROWS = 500_000_000


def read_parquet(data: bytes, name: str) -> Samples:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise InputError(f"{name}: reading Parquet needs the `parquet` extra of Trimtab (pyarrow)") from None
    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data))
        headers = file.schema_arrow.names
        columns = {column: headers[index] for column, index in find_columns(headers, name, REQUIRED, OPTIONAL).items()}
        if not 0 < file.metadata.num_rows <= MOST_ROWS:
            raise InputError(f"{name}: it has {file.metadata.num_rows:,} rows; from 1 to {MOST_ROWS:,} are read")
        table = file.read(list(columns.values()))
        return _samples({column: table[header] for column, header in columns.items()}, name)
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise InputError(f"{name}: cannot be read as a Parquet usage file: {error}") from None


def _samples(columns: dict[str, Any], name: str) -> Samples:
    for column in ("timestamp", "namespace", "workload", "container"):
        if columns[column].null_count:
            raise InputError(f"{name}: {column} is empty in some rows")
    subject = np.zeros(len(columns["timestamp"]), np.int64)
    subjects: list[tuple[str, ...]] = [()]
    for column in NAMES:
        codes, values = _factorised(columns[column].cast("string").fill_null("")) if column in columns else (0, [""])
        subject, pairs = _factorised(subject * len(values) + codes)
        subjects = [(*subjects[pair // len(values)], values[pair % len(values)]) for pair in pairs]
    codes, times = _factorised(columns["timestamp"])
    time = np.array([parse_time(str(each)) for each in times], np.int64)[codes]
    cpu, memory = (_numbers(columns[column], column, name) for column in ("cpu_cores", "memory_bytes"))
    return Samples([Subject(*names) for names in subjects], subject, time, cpu, memory)


def _factorised(values: Any) -> tuple[NDArray[np.int64], list[Any]]:
    import pyarrow.compute

    distinct = pyarrow.compute.unique(values)
    return pyarrow.compute.index_in(values, distinct).to_numpy().astype(np.int64), distinct.to_pylist()


def _numbers(values: Any, column: str, name: str) -> Doubles:
    numbers: Doubles = values.cast("float64", safe=False).to_numpy()
    if trouble := first_impossible(numbers, column):
        raise InputError(f"{name}: row {trouble[0] + 1}: {trouble[1]}")
    return numbers
