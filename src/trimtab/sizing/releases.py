"""Finds a step in usage at the latest release, which a percentile of two weeks would take days to notice."""

from typing import NamedTuple

from trimtab.model.clock import HOUR
from trimtab.model.quantity import CPU, MEMORY, MI
from trimtab.model.usage import SLOT
from trimtab.sizing.evidence import STEPS_PER_HOUR, UNITS, Evidence, known_in_order, quantile

_STEP = 1.3
_NOISE = {CPU: 10, MEMORY: 16 * MI}
_SETTLING = 2 * SLOT
_FEWEST_POINTS = {CPU: 6, MEMORY: 1}


class Step(NamedTuple):
    at: int
    before: float
    after: float
    """The medians."""
    level_since: float


def latest_release(evidence: Evidence) -> int | None:
    """When the newest revision first ran; without revisions, when the last of the older pods was replaced."""
    runs = evidence.usage.runs
    if len(runs) < 2:
        return None
    newest, latest_end = runs[-1], max(run.end for run in runs)
    current = (
        run for run in runs if (run.revision == newest.revision if newest.revision else run.end >= latest_end - SLOT)
    )
    start = next(current).start
    return start if start >= runs[0].start + 6 * HOUR else None


def step_at(evidence: Evidence, release: int, resource: str, share: float, statistic: int) -> Step | None:
    series, seconds = evidence.series(resource, statistic), HOUR // STEPS_PER_HOUR[resource]
    offset = release - evidence.usage.window.start
    after = known_in_order(series[(offset + _SETTLING) // seconds :])
    before = known_in_order(series[: offset // seconds])
    if len(after) < _FEWEST_POINTS[resource] or not len(before):
        return None
    unit = UNITS[resource]
    old, new = quantile(before, 0.5) * unit, quantile(after, 0.5) * unit
    # Against the far end of the old range, so that the time of day is not mistaken for a step.
    has_risen = new > _STEP * quantile(before, 0.9) * unit + _NOISE[resource]
    has_fallen = _STEP * quantile(after, 0.9) * unit + _NOISE[resource] < quantile(before, 0.1) * unit
    return Step(release, old, new, quantile(after, share) * unit) if has_risen or has_fallen else None
