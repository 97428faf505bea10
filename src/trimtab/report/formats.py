"""Chooses how a report is written."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import msgspec

from trimtab.report.calc_page import calc_page
from trimtab.report.document import Report
from trimtab.report.markdown import markdown
from trimtab.report.output import Output
from trimtab.report.page import Part
from trimtab.report.sizing_page import rightsize_page, scan_page
from trimtab.report.spreadsheet import Cells, as_csv, container_rows, workload_rows
from trimtab.report.terminal import Terminal


class _Views(NamedTuple):
    page: Callable[[Report], Iterable[Part]]
    rows: Callable[[Report], Iterable[Cells]]


_VIEWS = {
    "calc": _Views(calc_page, workload_rows),
    "rightsize": _Views(rightsize_page, container_rows),
    "scan": _Views(scan_page, container_rows),
}


def render(report: Report, output: Output = Output.TABLE, width: int | None = None, colour: bool = False) -> str:
    views = _VIEWS[report.command]
    match output:
        case Output.JSON:
            return msgspec.json.format(msgspec.json.encode(report)).decode() + "\n"
        case Output.YAML:
            return msgspec.yaml.encode(report).decode()
        case Output.CSV:
            return as_csv(views.rows(report))
        case Output.MARKDOWN:
            return markdown(views.page(report))
        case Output.TABLE:
            return Terminal(width, colour).draw(views.page(report))


def report_schema() -> str:
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(Report)}
    return msgspec.json.format(msgspec.json.encode(schema)).decode() + "\n"
