"""Results go to stdout; progress and warnings go to stderr."""

import io
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, NamedTuple

from trimtab.model.errors import InputError
from trimtab.model.findings import Finding, Severity
from trimtab.report.output import Output
from trimtab.report.page import printable

if TYPE_CHECKING:
    from rich.progress import Progress

    from trimtab.report.document import Report

_MOST_WARNINGS = 20


class Display(NamedTuple):
    output: Output
    fail_on: Severity | None

    def show(self, report: "Report") -> None:
        from trimtab.report.formats import render

        is_terminal = sys.stdout.isatty()
        width = shutil.get_terminal_size().columns if is_terminal or "COLUMNS" in os.environ else None
        write(render(report, self.output, width, colour=is_terminal and not os.environ.get("NO_COLOR")))
        if self.output is Output.CSV:  # Its rows have no place for them.
            warn(report.findings)
        if self.fail_on and any(finding.severity.rank <= self.fail_on.rank for finding in report.findings):
            sys.exit(1)


def write(text: str) -> None:
    try:
        sys.stdout.write(text)
        sys.stdout.flush()
    except BrokenPipeError:
        raise  # click ends quietly, as `| head` expects.
    except OSError as error:
        sys.stdout = io.StringIO()  # Or Python would fail to flush it again as it exits.
        raise InputError(f"cannot write the result: {error.strerror}") from None


def warn(findings: Iterable[Finding]) -> None:
    serious = [finding for finding in findings if finding.severity is not Severity.INFO]
    for finding in serious[:_MOST_WARNINGS]:
        say(f"{finding.severity}: {finding.object}: {finding.message}")
    if len(serious) > _MOST_WARNINGS:
        say(f"and {len(serious) - _MOST_WARNINGS:,} more, which -o json lists")


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None]]:
    """Appears on a terminal only, while there is work left to do."""
    with ExitStack() as stack:
        bars: list[Progress] = []

        def report(done: int, total: int) -> None:
            if not bars and done < total and sys.stderr.isatty():
                bars.append(stack.enter_context(_new_bar()))
            for bar in bars:
                bar.update(bar.task_ids[0], completed=done, total=total)
            if done == total:
                stack.close()
                bars.clear()

        yield report


def _new_bar() -> "Progress":
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True)
    bar.add_task("Reading history")
    return bar
