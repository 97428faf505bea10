"""How close `--repack` comes to its lower bound, beside first fit.

python -m benchmarks.repack [--shapes openb_pod_list_cpu300.csv]
"""

import argparse
import csv
import time

import numpy as np

from tests.builders import a_container, a_deployment
from tests.fleets import CATEGORY, FAMILY, TYPE, ZONE, a_pool, a_world, affinity, spread
from trimtab.nodes.repack import repack

POOLS = {
    "c6i, m6i, r6i": {FAMILY: ["c6i", "m6i", "r6i"]},
    "every c, m and r": {CATEGORY: ["c", "m", "r"], "kubernetes.io/arch": ["amd64"]},
    "up to 4xlarge": {
        TYPE: [
            f"{family}.{size}" for family in ("c6i", "m6i", "r6i") for size in ("large", "xlarge", "2xlarge", "4xlarge")
        ]
    },
}
AGENT = a_deployment("agent", a_container(cpu="100m", memory="200Mi"), kind="DaemonSet")


def microservices(pods, seed, constrained_share):
    random = np.random.default_rng(seed)
    for index in range(pods):
        if pods <= 0:
            return
        name, replicas = f"svc-{index}", min(pods, int(random.choice([1, 2, 2, 3, 3, 5, 8, 16])))
        cpu = int(np.clip(random.lognormal(5.5, 0.9), 25, 3500)) // 5 * 5
        memory = int(np.clip(cpu * random.lognormal(1.2, 0.8), 32, 12_000)) // 8 * 8
        rules = [{"affinity": affinity("podAntiAffinity", name)}, {"topologySpreadConstraints": spread(name, ZONE)}]
        spec = rules[index % 2] if random.random() < constrained_share else {}
        yield a_deployment(name, a_container(cpu=f"{cpu}m", memory=f"{memory}Mi"), replicas=replicas, **spec)
        pods -= replicas


def traced(path):
    """The pods of Alibaba's trace that use no GPU."""
    with open(path) as file:  # noqa: PTH123
        rows = [row for row in csv.DictReader(file) if row["num_gpu"] == "0"]
    return [
        a_deployment(row["name"], a_container(cpu=f"{row['cpu_milli']}m", memory=f"{row['memory_mib']}Mi"))
        for row in rows
    ]


def gaps(requirements, workloads):
    world = a_world(a_pool(requirements=requirements), AGENT, *workloads)
    started = time.perf_counter()
    result = repack(world, world.now, world.pending)
    assert not result.unplaced
    return *(
        100 * (cost / result.lower_bound_hourly - 1) for cost in (result.hourly, result.first_fit_hourly)
    ), time.perf_counter() - started


def report(pods, pool, runs):
    gap, first_fit, seconds = np.array(runs).T
    print(
        f"| {pods} | {pool} | {gap.mean():.1f}% | {gap.max():.1f}% "
        f"| {first_fit.mean():.1f}% | {seconds.mean():.1f} s |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", help="a CSV of pod shapes from Alibaba's cluster-trace-gpu-v2023")
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    print("| Pods | Types allowed | Above the bound | Worst | First fit | Time |\n|---|---|--:|--:|--:|--:|")
    for pods, share, repeats in ((1000, 0, 5), (10_000, 0, 2), (1000, 0.2, 3), (10_000, 0.2, 1)):
        for pool, requirements in POOLS.items():
            seeds = range(options.first_seed, options.first_seed + repeats)
            runs = [gaps(requirements, microservices(pods, seed, share)) for seed in seeds]
            report(f"{pods:,}{', a fifth constrained' if share else ''}", pool, runs)
    if options.shapes:
        workloads = traced(options.shapes)
        for pool in list(POOLS)[:2]:
            report(f"{len(workloads):,} of Alibaba's", pool, [gaps(POOLS[pool], workloads)])


if __name__ == "__main__":
    main()
