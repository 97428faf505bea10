"""A usage file as a source of history: its samples, matched to workloads and put on the grid."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from trimtab.model.clock import DAY, HOUR, floor_to
from trimtab.model.errors import InputError
from trimtab.model.findings import Finding, Ref, Severity
from trimtab.model.ownership import Ownership
from trimtab.model.quantity import MI
from trimtab.model.reduction import Doubles, Life, Track, reduce_to_blocks
from trimtab.model.snapshot import Snapshot
from trimtab.model.usage import DAILY_PEAKS_KEPT, SLOT, History, Key, NamespaceUsage, Window
from trimtab.model.words import counted, listed
from trimtab.sources.files import decode_text, display_name, read_bytes
from trimtab.sources.usage_file.csv_samples import read_csv
from trimtab.sources.usage_file.parquet_samples import read_parquet
from trimtab.sources.usage_file.samples import Samples, Subject

Integers = NDArray[np.int64]

_IMPLAUSIBLE_CORES = 96
_PAUSE_BETWEEN_RUNS = 6 * SLOT


def read_samples(path: str) -> Samples:
    data, name = read_bytes(path), display_name(path)
    samples = read_parquet(data, name) if data.startswith(b"PAR1") else read_csv(decode_text(data, path), name)
    if 0 < (highest := np.fmax.reduce(samples.memory)) < MI // 8:
        raise InputError(f"{name}: memory_bytes never passes {highest:g}, too little for any container; give bytes")
    if np.count_nonzero(samples.cpu > _IMPLAUSIBLE_CORES) * 4 > len(samples.cpu):
        raise InputError(f"{name}: cpu_cores is often above {_IMPLAUSIBLE_CORES}, as millicores would be; give cores")
    return samples


def history_of(samples: Samples, path: str, snapshot: Snapshot, asked: Window) -> tuple[History, list[Finding]]:
    """Samples from before the window count as daily memory peaks, as the cache's do."""
    name = display_name(path)
    first = max(floor_to(int(samples.time.min()) - 1, HOUR), floor_to(asked.end - DAILY_PEAKS_KEPT * DAY, DAY))
    window = Window(min(asked.start, first), asked.end)
    matcher = _Matcher(snapshot, name)
    batch_jobs = {each.ref for each in snapshot.workloads if each.runs_to_completion}
    pods: dict[tuple[str, Key, str], int] = {}
    pod_of_subject = [
        pods.setdefault((each.namespace, key, each.pod), len(pods)) if (key := matcher.key(each)) else -1
        for each in samples.subjects
    ]
    pod = np.array(pod_of_subject)[samples.subject]
    rows = np.flatnonzero((pod >= 0) & (samples.time > window.start) & (samples.time <= window.end))
    rows = rows[
        np.argsort(pod[rows] * (window.end - window.start + 1) + samples.time[rows] - window.start, kind="stable")
    ]
    bounds = np.searchsorted(pod[rows], np.arange(len(pods) + 1))
    by_namespace: dict[str, list[tuple[Key, str, Integers]]] = defaultdict(list)
    for (namespace, key, pod_name), index in pods.items():
        by_namespace[namespace].append((key, pod_name, rows[bounds[index] : bounds[index + 1]]))

    def read(namespace: str) -> NamespaceUsage:
        lives: dict[Key, list[Life]] = defaultdict(list)
        for key, pod_name, own in by_namespace.get(namespace, ()):
            is_unnamed_job = not pod_name and Ref(key.kind, namespace, key.name) in batch_jobs
            is_pause = (np.diff(samples.time[own]) > _PAUSE_BETWEEN_RUNS) & is_unnamed_job
            for number, run in enumerate(np.split(own, np.flatnonzero(is_pause) + 1)):
                offsets = samples.time[run] - window.start - 1
                # Without a pod's name, a slot's rows may be several replicas, whose mean would hide the busiest.
                cpu = _track(offsets, samples.cpu[run], SLOT, is_mean=bool(pod_name))
                memory = _track(offsets, samples.memory[run], HOUR, is_mean=False)
                lives[key].append(Life(pod_name, number, cpu=cpu, memory=memory))
        return NamespaceUsage(window, reduce_to_blocks(window.by_day(), lives, {}))

    return History(f"file {name}", window, read).within(asked), matcher.notes()


def _track(offsets: Integers, values: Doubles, step: int, is_mean: bool) -> Track | None:
    """Each slot's mean, as a rate would be, or its peak. Of rows at one instant, the highest counts."""
    known = values >= 0
    offsets, values = offsets[known], values[known]
    if not len(values):
        return None
    instants = np.flatnonzero(np.diff(offsets, prepend=-1))
    slots, values = offsets[instants] // step, np.maximum.reduceat(values, instants)
    starts = np.flatnonzero(np.diff(slots, prepend=-1))
    if not is_mean:
        return Track.of(slots[starts], np.maximum.reduceat(values, starts))
    return Track.of(slots[starts], np.add.reduceat(values, starts) / np.diff(starts, append=len(values)))


class _Matcher:
    def __init__(self, snapshot: Snapshot, name: str) -> None:
        self._cluster, self._ownership = snapshot.cluster, Ownership(snapshot.cluster)
        self._name = name
        self._unmatched: dict[str, None] = {}
        self._kinds: dict[tuple[str, str, str], list[str]] = defaultdict(list)
        for workload in snapshot.workloads:
            for member in workload.members:
                self._kinds[workload.namespace, workload.ref.name, member.container.name].append(workload.ref.kind)

    def key(self, subject: Subject) -> Key | None:
        label = f"{subject.namespace}/{subject.workload}/{subject.container}"
        job = Ref("Job", subject.namespace, subject.workload)
        if (
            subject.kind.lower() in ("", "job")
            and (subject.namespace, subject.workload, subject.container) not in self._kinds
        ):
            top = self._ownership.top(job)  # A Job's usage belongs to its CronJob or group.
            subject = subject._replace(kind=top.kind, workload=top.name)
        candidates = self._kinds.get((subject.namespace, subject.workload, subject.container), [])
        kinds = [kind for kind in candidates if subject.kind.lower() in ("", kind.lower())]
        if len(kinds) > 1:
            raise InputError(f"{self._name}: {label} could be the {' or the '.join(kinds)}; add a `kind` column")
        if not kinds and self._cluster.sees("Pod", subject.namespace):
            self._unmatched[label] = None
        return Key(kinds[0], subject.workload, subject.container) if kinds else None

    def notes(self) -> list[Finding]:
        if not self._unmatched:
            return []
        message = (
            f"Usage of {counted(len(self._unmatched), 'container')} matches no workload: {listed(self._unmatched, 3)}."
        )
        fix = "Check the names. A manifest without a namespace is in `default`, or in the one given by -n."
        return [Finding("usage-unmatched", Severity.INFO, Ref("Usage", None, "file"), message, fix)]
