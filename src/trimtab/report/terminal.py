"""Draws a page as plain aligned text. rich's tables would take about a second for each thousand rows."""

import textwrap
from collections.abc import Iterable, Iterator
from itertools import zip_longest

from trimtab.report.page import Code, Heading, Item, Paragraph, Part, Table, printable

_CODES = {"bad": "31", "caution": "33", "good": "32", "quiet": "2", "bold": "1"}
_GAP = "  "
_COMFORTABLE_TEXT, _NARROWEST_TEXT = 48, 10


class Terminal:
    def __init__(self, width: int | None, colour: bool) -> None:
        """Without a width, as in a pipe, nothing is wrapped or left out."""
        self._width, self._colour = width, colour

    def draw(self, parts: Iterable[Part]) -> str:
        lines: list[str] = []
        previous: Part | None = None
        for part in parts:
            if (
                previous
                and not isinstance(previous, Heading)
                and (type(part) is not type(previous) or isinstance(part, Table))
            ):
                lines.append("")
            lines += self._lines(part)
            previous = part
        return "\n".join(lines) + "\n"

    def _lines(self, part: Part) -> Iterable[str]:
        match part:
            case Heading(text):
                return [self._styled(line, "bold") for line in self._wrapped(text)]
            case Paragraph(text, tone):
                return [self._styled(line, tone) for line in self._wrapped(text)]
            case Item(label, title, lines, tone):
                first, *rest = self._wrapped(f"{label}  {title}".rstrip(), following="  ")
                head = [self._styled(first[: len(label)], tone) + first[len(label) :], *rest]
                return head + [line for text in lines for line in self._wrapped(text, "  ", "  ")]
            case Code(lines):
                return [f"  {printable(line)}" for line in lines]
            case Table():
                return self._table(part)

    def _wrapped(self, text: str, first: str = "", following: str = "") -> list[str]:
        text = printable(text)
        if not self._width or len(first + text) <= self._width:
            return [first + text]
        return textwrap.wrap(
            text, self._width, initial_indent=first, subsequent_indent=following, break_on_hyphens=False
        )

    def _styled(self, text: str, tone: str) -> str:
        return f"\x1b[{_CODES[tone]}m{text}\x1b[0m" if self._colour and tone in _CODES else text

    def _table(self, table: Table) -> Iterator[str]:
        grid = [[column.title for column in table.columns], *(list(map(printable, row.cells)) for row in table.rows)]
        widths = self._fitted(
            table, {index: max(map(len, cells)) for index, cells in enumerate(zip(*grid, strict=True))}
        )
        for cells, tone in zip(grid, ("bold", *(row.tone for row in table.rows)), strict=True):
            # Text that is too long folds onto further lines: a cut name could be mistaken for another.
            folded = [
                [cells[index]] if len(cells[index]) <= width else textwrap.wrap(cells[index], width)
                for index, width in widths.items()
            ]
            for pieces in zip_longest(*folded, fillvalue=""):
                padded = (
                    piece.rjust(width) if table.columns[index].numeric else piece.ljust(width)
                    for piece, (index, width) in zip(pieces, widths.items(), strict=True)
                )
                yield self._styled(_GAP.join(padded).rstrip(), tone)

    def _fitted(self, table: Table, widths: dict[int, int]) -> dict[int, int]:
        def excess() -> int:
            return sum(widths.values()) + len(_GAP) * (len(widths) - 1) - self._width if self._width else 0

        def narrow_to(floor: int) -> None:
            while excess() > 0 and (texts := [i for i in widths if not table.columns[i].numeric and widths[i] > floor]):
                widths[max(texts, key=widths.__getitem__)] -= 1

        natural = dict(widths)
        for index in sorted(
            (i for i in widths if table.columns[i].expendable), key=lambda i: -table.columns[i].expendable
        ):
            narrow_to(_COMFORTABLE_TEXT)
            if excess() > 0:
                widths = {i: natural[i] for i in widths if i != index}
        narrow_to(_NARROWEST_TEXT)
        return widths
