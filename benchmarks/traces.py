"""Back-tests the built-in policies on public usage traces, as ratios to KRR's rule.

python -m benchmarks.traces FOLDER [--offset DAYS]
"""

import argparse
import math
from pathlib import Path

import numpy as np
import pyarrow.parquet

from tests.builders import NOW, a_container, a_deployment, a_snapshot
from trimtab.model.clock import DAY
from trimtab.model.reduction import Life, Track, reduce_to_blocks
from trimtab.model.usage import SLOT, SLOTS_PER_HOUR, History, Key, NamespaceUsage, Window
from trimtab.policy.built_in import BUILT_INS
from trimtab.sizing.backtest import backtest

SETS = {"bitbrains": (14, 7), "azure2017-cpu": (14, 7), "google2011-jobs": (7, 3), "google2019-tasks": (14, 7)}
RATIOS = {
    "CPU reserved": "cpu_reserved_millis",
    "Time above": "cpu_time_above",
    "Demand above": "cpu_demand_above_core_hours",
    "Memory requested": "memory_requested_bytes",
    "Limits": "memory_limits_bytes",
    "Breach days": "limit_breach_days",
}


def read_lives(path, offset, fit_days, days):
    table = pyarrow.parquet.read_table(path)
    series, slots = table["series"].to_numpy(), table["t"].to_numpy() // SLOT - offset * DAY // SLOT
    inside = (slots >= 0) & (slots < days * DAY // SLOT)
    grids = np.full((2, series.max() + 1, days * DAY // SLOT), np.nan)
    for grid, column in zip(grids, ("cpu_cores", "memory_bytes"), strict=True):
        grid[series[inside], slots[inside]] = table[column].to_numpy()[inside]
    for number, (cpu, memory) in enumerate(zip(*grids, strict=True)):
        fitted = cpu[: fit_days * DAY // SLOT]
        if np.nansum(fitted) > 0.01 * np.count_nonzero(fitted >= 0):
            hourly = np.fmax.reduce(memory.reshape(-1, SLOTS_PER_HOUR), axis=1)
            yield f"series-{number}", Life("pod", cpu=_track(cpu), memory=_track(hourly))


def _track(values):
    known = np.flatnonzero(values >= 0)
    return Track.of(known, values[known]) if len(known) else None


def score(path, offset, fit_days, scored_days):
    start = NOW // DAY * DAY
    cut, end = start + fit_days * DAY, start + (fit_days + scored_days) * DAY
    lives = dict(read_lives(path, offset, fit_days, fit_days + scored_days))
    window = Window(start, end)
    blocks = reduce_to_blocks(
        window.by_day(), {Key("Deployment", name, "app"): [life] for name, life in lives.items()}, {}
    )
    history = History(path.name, window, lambda _: NamespaceUsage(window, blocks))
    snapshot = a_snapshot(*(a_deployment(name, a_container(cpu="1")) for name in lives))
    result = backtest(snapshot, history, list(BUILT_INS.values()), Window(start, cut), Window(cut, end))
    return {each.rule: each for each in result.scores}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--offset", type=int, default=0, help="start this many days in, where the set is long enough")
    options = parser.parse_args()
    results = {
        name: score(options.folder / f"{name}.parquet", options.offset if days[0] == 14 else 0, *days)
        for name, days in SETS.items()
    }
    for rule in (*BUILT_INS, "VPA"):
        print(f"\n| {rule} | Series | {' | '.join(RATIOS)} | Hours above |\n|---{'|--:' * (len(RATIOS) + 2)}|")
        for name, scores in results.items():
            own = scores[rule]
            cells = [_cell(own, scores["KRR"], field) for field in RATIOS.values()]
            above = "-" if own.memory_time_above is None else f"{own.memory_time_above:.2%}"
            print(f"| {name} | {own.cpu_containers - own.left_as_is} | {' | '.join(cells)} | {above} |")
        means = [
            _geometric_mean([_ratio(each[rule], each["KRR"], field) for each in results.values()])
            for field in RATIOS.values()
        ]
        above = _geometric_mean([each[rule].memory_time_above for each in results.values()])
        print(f"| Geometric mean | | {' | '.join(f'{mean:.2f}' for mean in means)} | {above:.2%} |")


def _ratio(own, krr, field):
    """None where KRR's figure is zero or missing. A count of zero is taken as a half, to keep the mean finite."""
    return (getattr(own, field) or 0.5) / getattr(krr, field) if getattr(krr, field) else None


def _cell(own, krr, field):
    if getattr(own, field) is None:
        return "-"
    if field == "limit_breach_days":
        return f"{own.limit_breach_days} of {krr.limit_breach_days}"
    return f"{_ratio(own, krr, field):.2f}"


def _geometric_mean(values):
    known = [value for value in values if value]
    return math.exp(sum(map(math.log, known)) / len(known)) if known else 0


if __name__ == "__main__":
    main()
