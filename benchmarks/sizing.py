"""Times sizing from loaded usage, and each offline command on a snapshot of the same cluster.

python -m benchmarks.sizing [--containers 10000]
"""

import argparse
import gc
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.measure import TRIMTAB, measure
from tests.builders import WINDOW, a_container, a_deployment, a_quota, a_snapshot, an_autoscaler
from trimtab.cli.main import YOUNG_OBJECTS_BETWEEN_COLLECTIONS
from trimtab.model.quantity import MI
from trimtab.model.reduction import Life, Track, reduce_to_blocks
from trimtab.model.usage import History, Key, NamespaceUsage
from trimtab.policy.selection import PolicySet
from trimtab.sizing.cluster import size_cluster
from trimtab.sources.snapshot_file import write_snapshot

WORKLOADS_PER_NAMESPACE = 50
NAMES = ("app", "proxy")


def lives(random):
    """Three replicas, through one rollout."""
    rollout, cores, memory = int(random.integers(24, 300)), random.lognormal(-2, 1), random.lognormal(5.5, 0.7) * MI
    for revision, (first, stop) in enumerate(((0, rollout), (rollout, WINDOW.hours))):
        for replica in range(3):
            cpu = Track(first * 12, cores * random.uniform(0.5, 1.5, (stop - first) * 12))
            peaks = Track(first, memory * random.uniform(0.9, 1.1, stop - first))
            yield Life(f"pod-{revision}-{replica}", revision=str(revision), cpu=cpu, memory=peaks)


def cluster(containers):
    """A fifth of the workloads have an autoscaler, and a fifth of the namespaces a quota."""
    random, manifests, usage = np.random.default_rng(1), [], {}
    for index in range(containers // len(NAMES) // WORKLOADS_PER_NAMESPACE):
        namespace, names = f"team-{index}", [f"svc-{each}" for each in range(WORKLOADS_PER_NAMESPACE)]
        sized = [a_container(name, "500m", "1Gi", None, "1Gi") for name in NAMES]
        manifests += [a_deployment(name, *sized, namespace=namespace, replicas=3) for name in names]
        manifests += [an_autoscaler(name, namespace, cpu=70) for name in names[::5]]
        manifests += [a_quota({"requests.cpu": "500"}, namespace)] * (index % 5 == 0)
        series = {Key("Deployment", name, container): list(lives(random)) for name in names for container in NAMES}
        usage[namespace] = NamespaceUsage(WINDOW, reduce_to_blocks(WINDOW.by_day(), series, {}))
    return a_snapshot(*manifests, history=History("generated", WINDOW, usage.__getitem__))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--containers", type=int, default=10_000)
    gc.set_threshold(YOUNG_OBJECTS_BETWEEN_COLLECTIONS)
    snapshot = cluster(parser.parse_args().containers)
    count = sum(len(workload.members) for workload in snapshot.workloads)
    started = time.perf_counter()
    sizes = size_cluster(snapshot, PolicySet([]))
    seconds = time.perf_counter() - started
    sized = sum(bool(each.recommended) for own in sizes.workloads for each in own.containers)
    print(f"sized {sized} of {count} containers in {seconds:.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cluster.trimtab")
        write_snapshot(snapshot, path)
        print(f"the snapshot is {path.stat().st_size >> 20} MiB")
        commands = [["rightsize", "-o", output] for output in ("table", "json", "yaml", "markdown", "csv")]
        for command in (
            ["scan"],
            *commands,
            ["rightsize", "--explain", "team-0/svc-0"],
            ["calc"],
            ["policy", "explain"],
            ["backtest"],
        ):
            result = measure([TRIMTAB, *command, "-f", path])
            print(f"{' '.join(command):34}{result.seconds:6.2f} s {result.mebibytes:5.0f} MiB")


if __name__ == "__main__":
    main()
