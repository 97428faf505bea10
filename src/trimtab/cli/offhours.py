"""The `trimtab offhours` commands."""

from pathlib import Path

import click

from trimtab.api.inputs import Inputs
from trimtab.cli.options import reads_costs, reads_usage, shows_report
from trimtab.cli.screen import Display
from trimtab.model.findings import Severity

_UPTIME = 'Working hours, such as "Mon-Fri 07:00-19:00 Asia/Bangkok".'


@click.group()
def offhours() -> None:
    """How do I turn staging off at night, and why is it not saving?"""


@offhours.command()
@click.option("--uptime", required=True, metavar="SPEC", help=_UPTIME)
@click.option("--out", type=Path, metavar="DIR", help="Write the pieces to this new or empty folder.")
@reads_usage
@reads_costs
@shows_report
def plan(uptime: str, out: Path | None, inputs: Inputs, display: Display) -> None:
    """Price a sleep for the namespaces named by -n, and write its pieces."""
    from trimtab.api.offhours import plan_offhours

    display.show(plan_offhours(inputs, uptime, out))


@offhours.command()
@click.option("--uptime", metavar="SPEC", help=f"{_UPTIME} By default, the downscaler's.")
@reads_usage
@reads_costs
@shows_report
def audit(uptime: str | None, inputs: Inputs, display: Display) -> None:
    """Find what would undo the sleep, waste it or lose data. Exit 1 on an error."""
    from trimtab.api.offhours import audit_offhours

    display._replace(fail_on=display.fail_on or Severity.ERROR).show(audit_offhours(inputs, uptime))
