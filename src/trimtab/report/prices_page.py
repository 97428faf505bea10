"""The page and rows of `prices`, and how every page writes money."""

from collections.abc import Iterator

from trimtab.model.node_results import (
    HOURS_IN_A_MONTH,
    PricedType,
    Prices,
)
from trimtab.model.quantity import CPU, MEMORY
from trimtab.model.words import counted
from trimtab.report.document import Report
from trimtab.report.page import Column, Paragraph, Part, Row, Table
from trimtab.report.phrases import NOTHING, amount
from trimtab.report.spreadsheet import Sheet


def monthly(hourly: float | None) -> str:
    if hourly is None:
        return "unpriced"
    dollars = round(hourly * HOURS_IN_A_MONTH)
    return f"-${-dollars:,}" if dollars < 0 else f"${dollars:,}"


def prices_sentence(prices: Prices) -> Paragraph:
    notes = "".join(f"; {note}" for note in prices.notes)
    return Paragraph(f"At {prices.cloud.upper()} list prices for {prices.region} of {prices.date}{notes}.", "quiet")


def besides(unpriced: int) -> str:
    return f", besides {counted(unpriced, 'unpriced node')}" if unpriced else ""


def _price_cells(kind: PricedType) -> list[str]:
    prices = [NOTHING if each is None else f"${each:.4f}" for each in (kind.hourly, kind.spot_hourly)]
    return [
        kind.name,
        kind.arch,
        amount(CPU, kind.allocatable[CPU]),
        amount(MEMORY, kind.allocatable[MEMORY]),
        str(kind.pods),
        *prices,
        monthly(kind.hourly),
    ]


def prices_page(report: Report) -> Iterator[Part]:
    numbers = [Column(title, True) for title in ("CPU", "Memory", "Pods", "An hour", "Spot", "A month")]
    yield Table(
        [Column("Type"), Column("Arch"), *numbers], [Row(_price_cells(kind)) for kind in report.instance_types or ()]
    )
    yield Paragraph(
        "CPU, memory and pods are estimates of allocatable, which live nodes override.",
        "quiet",
    )
    if report.prices:
        yield prices_sentence(report.prices)


def prices_sheet(report: Report) -> Sheet:
    rows = (
        [
            each.name,
            each.arch,
            each.allocatable[CPU],
            each.allocatable[MEMORY],
            each.pods,
            each.hourly,
            each.spot_hourly,
        ]
        for each in report.instance_types or ()
    )
    return Sheet(["instance_type", "arch", "cpu_millis", "memory_bytes", "pods", "hourly", "spot_hourly"], rows)
