"""Times an offline `scan` and `nodes` on snapshots of generated clusters, each with 30 pods and 3 workloads a node.

python -m benchmarks.plan [--nodes 300 500 5000]
"""

import argparse
import json
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.measure import TRIMTAB, measure
from tests.builders import WINDOW, a_snapshot
from tests.fleets import FAMILY, ZONE, ZONES, a_budget, a_machine, a_pool, affinity, an_app, aws, spread
from trimtab.model.quantity import MI
from trimtab.model.reduction import Life, Track, reduce_to_blocks
from trimtab.model.usage import History, Key, NamespaceUsage
from trimtab.pricing.allocatable import allocatable
from trimtab.sources.snapshot_file import write_snapshot

POOLS = {
    "web": "m6i.4xlarge",
    "api": "c6i.4xlarge",
    "data": "r6i.4xlarge",
    "batch": "m6a.4xlarge",
    "tools": "m7i.4xlarge",
}
WORKLOADS_PER_NAMESPACE = 30
FULLNESS = 0.8


class Generated:
    def __init__(self, nodes, seed):
        self.random, self.nodes, self.usage = np.random.default_rng(seed), nodes, defaultdict(list)

    def manifests(self):
        everywhere = []
        for number, (pool, kind) in enumerate(POOLS.items()):
            names = [f"{pool}-{index}" for index in range(self.nodes // len(POOLS))]
            everywhere += names
            families = [kind.partition(".")[0]] if number % 2 else ["c6i", "m6i", "r6i", kind.partition(".")[0]]
            yield a_pool(
                pool,
                {FAMILY: families, "karpenter.k8s.aws/instance-size": ["xlarge", "2xlarge", "4xlarge"]},
                labels={"team": pool},
            )
            yield from (
                a_machine(name, kind, pool, ZONES[index % 3], labels={"team": pool}) for index, name in enumerate(names)
            )
            yield from self._workloads(pool, kind, names)
        yield from an_app("agent", everywhere, "50m", "100Mi", kind="DaemonSet", namespace="kube-system")

    def _workloads(self, pool, kind, names):
        random, amounts = self.random, allocatable(aws().types[kind])
        room = np.array([amounts["cpu"] - 50, amounts["memory"] / MI - 100])
        free, count = np.tile(room, (len(names), 1)), len(names) * 3
        replicas = random.permutation(np.resize([2, 3, 3, 4, 5, 6, 9, 12, 18, 35], count))
        sizes = random.lognormal(0, 0.6, (count, 2))
        sizes = (
            np.ceil(sizes / (replicas @ sizes) * room * len(names) * FULLNESS * random.uniform(0.7, 1.05, 2) / 5) * 5
        )
        for index in np.argsort(-sizes[:, 1]).tolist():
            name, namespace, (cpu, memory) = (
                f"{pool}-{index}",
                f"{pool}-{index // WORKLOADS_PER_NAMESPACE}",
                sizes[index].astype(int).tolist(),
            )
            chosen = np.argsort(-((free - sizes[index]) / room).min(axis=1), kind="stable")[: replicas[index]]
            free[chosen] -= sizes[index]
            rule = random.integers(15)
            spec = {
                0: {"affinity": affinity("podAntiAffinity", name)},
                1: {"topologySpreadConstraints": spread(name, ZONE)},
            }.get(rule, {})
            yield from an_app(
                name,
                [names[each] for each in chosen],
                f"{cpu}m",
                f"{memory}Mi",
                namespace=namespace,
                nodeSelector={"team": pool},
                **spec,
            )
            if rule == 2:
                yield a_budget(name, namespace=namespace, maxUnavailable=int(random.random() > 0.15))
            self.usage[namespace].append((name, len(chosen), cpu / 1000, memory * MI))

    def read(self, namespace):
        lives = {Key("Deployment", name, "app"): list(self._lives(*size)) for name, *size in self.usage[namespace]}
        return NamespaceUsage(WINDOW, reduce_to_blocks(WINDOW.by_day(), lives, {}))

    def _lives(self, replicas, cores, memory):
        """A tenth of the workloads run half of their replicas by day only."""
        random = self.random
        cpu, peaks = (
            random.uniform(0.7, 1.3, WINDOW.hours * 12) * cores * random.lognormal(-1, 0.6),
            random.uniform(0.9, 1.1, WINDOW.hours),
        )
        peaks *= memory * random.lognormal(-0.7, 0.35)
        by_day = replicas // 2 * (random.random() < 0.1)
        for replica in range(replicas):
            spans = (
                [(day + 12, day + 24) for day in range(0, WINDOW.hours, 24)]
                if replica < by_day
                else [(0, WINDOW.hours)]
            )
            for first, stop in spans:
                yield Life(
                    f"pod-{replica}-{first}",
                    cpu=Track(first * 12, cpu[first * 12 : stop * 12]),
                    memory=Track(first, peaks[first:stop]),
                )


def save(nodes, seed, path):
    generated = Generated(nodes, seed)
    snapshot = a_snapshot(*generated.manifests(), history=History("generated", WINDOW, generated.read))
    write_snapshot(snapshot, path)
    shapes = {tuple(each.shapes[0].requests.values()) for each in snapshot.workloads}
    pods = sum(len(each.pods) for each in snapshot.workloads)
    return f"{nodes:,} nodes, {pods:,} pods, {len(snapshot.workloads):,} workloads, {len(shapes):,} shapes"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, nargs="+", default=[300, 500, 5000])
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for nodes in options.nodes:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "cluster.trimtab")
            print(save(nodes, options.seed, path), flush=True)
            for command in (["scan", "-o", "json"], ["nodes"], ["nodes", "--repack"]):
                result = measure([TRIMTAB, *command, "-f", path])
                print(f"  {' '.join(command):16}{result.seconds:6.1f} s {result.mebibytes:5.0f} MiB", flush=True)
                if "json" in command:
                    plan = json.loads(result.output)["plan"]
                    print(f"    ${plan['currentHourly']:.2f} an hour, and ${plan['plannedHourly']:.2f} after the plan")


if __name__ == "__main__":
    main()
