"""The CPU that a container needs to start before its probes give up on it."""

from typing import NamedTuple

from trimtab.model.pods import Container
from trimtab.model.quantity import CPU
from trimtab.model.usage import SLOT
from trimtab.sizing.evidence import Evidence

_BURST = 1.5
_SMALLEST_BURST = 50
# A burst can straddle two slots, and what is used before the first scrape is never seen.
_UNSEEN = 2


class Startup(NamedTuple):
    peak: float
    """Millicores, averaged over five minutes."""
    burst_seconds: float
    """CPU seconds beyond what it uses anyway; 0 where start-up is no heavier than the rest."""
    deadline: int | None

    @property
    def needed(self) -> float:
        """Millicores."""
        return max(self.peak, _UNSEEN * self.burst_seconds * 1000 / self.deadline if self.deadline else 0)


def probe_deadline(container: Container) -> int | None:
    probe = container.startup_probe or container.liveness_probe
    return max(1, probe.initial_delay_seconds + probe.period_seconds * probe.failure_threshold) if probe else None


def observed_startup(evidence: Evidence) -> Startup | None:
    """None where no start was seen. The first runs of the history may only be where the data begins."""
    runs = evidence.usage.runs
    peaks = [run.startup_cpu for run in runs if run.startup_cpu is not None and run.start > runs[0].start + SLOT]
    if not peaks or evidence.is_batch:
        return None
    peak, usual = max(peaks) * 1000, evidence.level(CPU, 0.5, evidence.window_hours)
    is_burst = peak > _BURST * evidence.level(CPU, 0.95, evidence.window_hours) + _SMALLEST_BURST
    return Startup(peak, (peak - usual) / 1000 * SLOT if is_burst else 0, probe_deadline(evidence.member.container))
