import math

import numpy as np
import pytest

from tests.builders import NOW
from trimtab.model.clock import DAY, HOUR
from trimtab.model.reduction import Life, Track, reduce_to_blocks
from trimtab.model.usage import LATEST_RUNS, MAX, STATISTICS, Key, NamespaceUsage, Window, join_blocks

KEY = Key("Deployment", "web", "app")
WINDOW = Window(NOW - 2 * DAY, NOW)


def usage_of(lives):
    return NamespaceUsage(WINDOW, reduce_to_blocks(WINDOW.by_day(), {KEY: lives}, {})).of(KEY)


def random_lives(random):
    for life in range(random.integers(1, 60)):
        first = int(random.integers(WINDOW.hours))
        values = random.integers(1, 2**33, random.integers(1, WINDOW.hours - first + 1)).astype(float)
        values[1:-1][random.random(len(values[1:-1])) < 0.2] = np.nan
        yield Life(f"pod-{random.integers(40)}", life, memory=Track(first, values))


@pytest.mark.parametrize("seed", range(25))
def test_statistics_across_replicas_equal_a_plain_calculation(seed):
    lives = list(random_lives(np.random.default_rng(seed)))
    memory = np.array([usage_of(lives).memory(statistic) for statistic in range(STATISTICS)])
    for hour in range(WINDOW.hours):
        pods = {}
        for life in lives:
            if (value := life.memory.over(hour, hour + 1)[0]) > 0:
                pods[life.pod] = max(value, pods.get(life.pod, 0))
        values = sorted(pods.values())
        ranked = [values[math.ceil(len(values) * percent / 100) - 1] for percent in (100, 95, 85) if values]
        expected = [*ranked, sum(values), len(values)] if values else [np.nan] * 5
        np.testing.assert_allclose(memory[:, hour], expected, rtol=1e-6)
        assert not values or float(memory[MAX, hour]) >= values[-1]


@pytest.mark.parametrize("seed", range(10))
def test_a_block_cut_in_two_and_joined_is_unchanged(seed):
    random = np.random.default_rng(seed)
    block = reduce_to_blocks(WINDOW.by_day(), {KEY: list(random_lives(random))}, {})[1]
    cut = block.window.start + int(random.integers(1, 24)) * HOUR
    joined = join_blocks([block.within(Window(0, cut)), block.within(Window(cut, NOW))])
    np.testing.assert_array_equal(joined.memory, block.memory)
    assert set(joined.runs[0]) == set(block.runs[0])


def test_a_run_spans_days_and_keeps_its_start_up_and_its_peak():
    cpu, memory = np.full(30 * 12, 0.1), np.full(30, 100.0)
    cpu[1], memory[20] = 2.0, 900.0
    (run,) = usage_of([Life("pod", cpu=Track(24, cpu), memory=Track(2, memory))]).runs
    assert (run.start, run.end) == (WINDOW.start + 2 * HOUR, WINDOW.start + 32 * HOUR)
    assert (run.startup_cpu, run.memory_peak, run.peak_hour) == (2.0, 900, WINDOW.start + 22 * HOUR)


def test_a_day_keeps_its_latest_runs_and_its_worst():
    lives = [Life(f"job-{n:03}", memory=Track(16 + n // 20, np.array([999.0 if n == 3 else 1.0]))) for n in range(400)]
    runs = usage_of(lives).runs
    assert (len(runs), runs[0].pod, runs[-1].pod) == (LATEST_RUNS + 1, "job-003", "job-399")
