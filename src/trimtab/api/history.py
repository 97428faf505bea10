"""Adds usage to the objects, from whichever source the inputs name."""

import time
from dataclasses import replace

from trimtab.api.inputs import Inputs
from trimtab.api.objects import Loaded, load_objects
from trimtab.model.clock import HOUR, describe_time, floor_to
from trimtab.model.errors import InputError
from trimtab.model.findings import Finding, Ref, Severity
from trimtab.model.snapshot import Snapshot
from trimtab.model.usage import History, Window
from trimtab.model.workloads import find_workload
from trimtab.policy.faults import LONGEST_LOOKBACK
from trimtab.policy.loading import load_policies
from trimtab.policy.selection import PolicySet

_ABOUT_USAGE = ("Prometheus", "Usage")


def load_with_usage(
    inputs: Inputs, extra_history: int = 0, only_for: str | None = None, usage_is_optional: bool = False
) -> Snapshot:
    """`extra_history` lengthens the default window. `only_for` narrows the input to that workload's namespace."""
    if inputs.history is not None and not HOUR <= inputs.history <= LONGEST_LOOKBACK:
        raise InputError("--history must be from 1h to 366d")
    if bool(inputs.usage_file) + bool(inputs.prometheus.url) + inputs.no_usage > 1:
        raise InputError("give only one of --usage, --prometheus and --no-usage")
    snapshot, api = load_objects(inputs)
    if only_for:
        inputs = replace(inputs, namespaces=[find_workload(snapshot.workloads, only_for).namespace])
        snapshot = replace(snapshot, cluster=snapshot.cluster.narrowed(inputs.namespaces))
    if inputs.at and not snapshot.history:
        snapshot = replace(snapshot, at=inputs.at)
    length = inputs.history or PolicySet(load_policies(snapshot.cluster).policies).longest_lookback + extra_history
    if inputs.no_usage:
        return _with(snapshot, None, [])
    if inputs.usage_file:
        return _from_file(snapshot, inputs, inputs.usage_file, length)
    if inputs.prometheus.url or api:
        snapshot = _from_prometheus(Loaded(snapshot, api), inputs, length)
    elif snapshot.history:
        return _sliced(snapshot, snapshot.history, inputs)
    else:
        snapshot = _without_source(snapshot, "The input holds no usage")
    return _with(snapshot, None, []) if usage_is_optional and not snapshot.history else snapshot


def _window(end: int, length: int) -> Window:
    return Window(floor_to(end - length, HOUR), end)


def _with(snapshot: Snapshot, history: History | None, notes: list[Finding]) -> Snapshot:
    """What a snapshot said of its own usage no longer holds."""
    kept = [note for note in snapshot.notes if note.object.kind not in _ABOUT_USAGE]
    return replace(snapshot, at=history.window.end if history else snapshot.at, history=history, notes=kept + notes)


def _without_source(snapshot: Snapshot, cause: str) -> Snapshot:
    if any(note.code == "no-usage-source" for note in snapshot.notes):
        return snapshot
    message, fix = f"{cause}, so nothing is sized.", "Give --prometheus URL or --usage FILE."
    return _with(
        snapshot, None, [Finding("no-usage-source", Severity.WARNING, Ref("Usage", None, "source"), message, fix)]
    )


def _sliced(snapshot: Snapshot, history: History, inputs: Inputs) -> Snapshot:
    stored = history.window
    at = inputs.at or snapshot.at
    # An hour's peak cannot be split, so an earlier clock sees whole hours only.
    end = floor_to(at, HOUR) if at < stored.end else at
    window = stored.overlap(_window(end, inputs.history) if inputs.history else Window(stored.start, end))
    if not window.hours:
        raise InputError(
            f"the usage runs from {describe_time(stored.start)} to {describe_time(stored.end)}; check --at"
        )
    return replace(snapshot, at=at, history=history.within(window))


def _from_file(snapshot: Snapshot, inputs: Inputs, path: str, length: int) -> Snapshot:
    from trimtab.sources.usage_file.source import history_of, read_samples

    samples = read_samples(path)
    window = _window(inputs.at or int(samples.time.max()), length)
    history, notes = history_of(samples, path, snapshot, window)
    return _with(snapshot, history, notes)


def _from_prometheus(loaded: Loaded, inputs: Inputs, length: int) -> Snapshot:
    from trimtab.sources.prometheus.connection import connect
    from trimtab.sources.prometheus.discovery import discover
    from trimtab.sources.prometheus.source import Request, read_history

    snapshot, options = loaded.snapshot, inputs.prometheus
    if options.url:
        candidates = [connect(options.url, options, inputs.request_timeout)]
    elif not loaded.api or not (candidates := discover(loaded.api, options, inputs.namespaces)):
        return _without_source(snapshot, "No Prometheus was found among the Services that can be listed")
    # This namespace is as old as the cluster, so its UID tells two clusters at one address apart.
    system = snapshot.cluster.get(Ref("Namespace", None, "kube-system"))
    identity = f"{loaded.api.server.name} {system.metadata.uid if system else snapshot.source}" if loaded.api else None
    now = int(time.time())
    request = Request(
        _window(inputs.at or now, length), now, options.cluster_labels, identity, inputs.use_cache, inputs.progress
    )
    return _with(snapshot, *read_history(candidates, snapshot, request))
