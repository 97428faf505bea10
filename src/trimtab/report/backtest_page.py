"""The page and rows of `backtest`."""

from collections.abc import Callable, Iterator

import msgspec

from trimtab.model.clock import describe_duration, describe_time, parse_time
from trimtab.model.quantity import CPU, MEMORY, approximate
from trimtab.model.results import Score, Span
from trimtab.model.words import counted
from trimtab.report.document import Report
from trimtab.report.page import Column, Heading, Paragraph, Part, Row, Table
from trimtab.report.phrases import finding_parts
from trimtab.report.spreadsheet import Sheet


def _span(span: Span) -> str:
    start, end = parse_time(span.start), parse_time(span.end)
    return f"{describe_time(start)} to {describe_time(end)} ({describe_duration(end - start)})"


def backtest_page(report: Report) -> Iterator[Part]:
    result = report.backtest
    assert result
    yield Paragraph(f"Fitted on {_span(result.fitted)}.")
    yield Paragraph(f"Scored on {_span(result.scored)}, for {counted(result.containers, 'container')}.")
    if result.scores[0].cpu_containers:
        yield Heading("CPU")
        yield _table(("Reserved", "Time above request", "Core-hours above request"), result.scores, _cpu)
    if result.scores[0].memory_containers:
        yield Heading("Memory")
        yield _table(("Requested", "Hours above request", "Limits", "Days with a limit breach"), result.scores, _memory)
    yield Paragraph(
        "Each rule sizes every container, by its target before the safety rules. KRR and VPA are their default rules.",
        "quiet",
    )
    for score in (score for score in result.scores if score.left_as_is):
        left = counted(score.left_as_is, "container")
        yield Paragraph(f"{score.rule} had too little data for {left}, scored at the present size.", "quiet")
    yield from finding_parts(report.findings, most_alike=3)


def _cpu(score: Score) -> list[str]:
    return [
        approximate(CPU, score.cpu_reserved_millis or 0),
        f"{score.cpu_time_above:.2%}",
        f"{score.cpu_demand_above_core_hours:,.1f}",
    ]


def _memory(score: Score) -> list[str]:
    requested, limits = (
        approximate(MEMORY, each or 0) for each in (score.memory_requested_bytes, score.memory_limits_bytes)
    )
    return [requested, f"{score.memory_time_above:.2%}", limits, str(score.limit_breach_days)]


def _table(titles: tuple[str, ...], scores: list[Score], cells: Callable[[Score], list[str]]) -> Table:
    rows = [Row([score.rule, *cells(score)], "quiet" if score.is_peer else "plain") for score in scores]
    return Table([Column("Rule"), *(Column(title, numeric=True) for title in titles)], rows)


def backtest_sheet(report: Report) -> Sheet:
    return Sheet(
        Score.__struct_fields__, map(msgspec.structs.astuple, report.backtest.scores if report.backtest else ())
    )
