"""Rules that depend on where other pods are: affinity, anti-affinity, spread and host ports.

Each is a bound on how many matching pods a node's domain may hold.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trimtab.model.machines import HOSTNAME
from trimtab.model.selectors import LabelSelector
from trimtab.scheduling.hosts import Hosts, Mask


@dataclass(frozen=True, slots=True, eq=False)
class Domains:
    """How one label divides the nodes that count."""

    id: int
    key: str
    array: NDArray[np.int32]
    codes: list[int]
    """For each row, its domain, or -1. By hostname every node is its own, so a code only says that it counts."""
    is_per_node: bool
    launchable: frozenset[int]


class Tally(NamedTuple):
    id: int
    domains: Domains


class Match(NamedTuple):
    selector: LabelSelector
    namespaces: frozenset[str] | None
    """None for all."""

    def covers(self, namespace: str, labels: Mapping[str, str]) -> bool:
        return (self.namespaces is None or namespace in self.namespaces) and self.selector.matches(labels)

    @property
    def identity(self) -> object:
        return frozenset(self.selector.match_labels.items()), self.selector.match_expressions, self.namespaces


class Topology:
    """The tallies that any rule needs, shared between rules that count the same pods."""

    def __init__(self, hosts: Hosts, launchable: Mask) -> None:
        self._hosts, self._launchable = hosts, launchable
        self._domains: dict[tuple[str, bytes], Domains] = {}
        self.tallies: dict[object, Tally] = {}
        self._by_label: dict[object, list[tuple[tuple[Match, ...], Tally]]] = defaultdict(list)

    @property
    def all_domains(self) -> list[Domains]:
        return list(self._domains.values())

    def domains(self, key: str, eligible: Mask | None = None) -> Domains:
        identity = key, b"" if eligible is None or eligible.all() else eligible.tobytes()
        if identity not in self._domains:
            codes = np.zeros(len(self._hosts.rows), np.int32) if key == HOSTNAME else self._hosts.column(key).codes
            codes = codes if eligible is None else np.where(eligible, codes, -1).astype(np.int32)
            launchable = frozenset(np.unique(codes[self._launchable]).tolist()) - {-1}
            self._domains[identity] = Domains(
                len(self._domains), key, codes, codes.tolist(), key == HOSTNAME, launchable
            )
        return self._domains[identity]

    def named(self, name: object, domains: Domains) -> Tally:
        """A tally that pods join by name, not by their labels."""
        return self.tallies.setdefault((name, domains.id), Tally(len(self.tallies), domains))

    def of_matching(self, matches: tuple[Match, ...], domains: Domains) -> Tally:
        """Of the pods that meet all of `matches`."""
        known = len(self.tallies)
        tally = self.named(tuple(match.identity for match in matches), domains)
        if tally.id == known:
            pair = min(
                matches[0].selector.match_labels.items(),
                key=lambda pair: len(self._by_label.get(pair, ())),
                default=None,
            )
            for namespace in matches[0].namespaces or (None,):
                self._by_label[namespace, pair].append((matches, tally))
        return tally

    def counting(self, namespace: str, labels: Mapping[str, str]) -> Iterator[Tally]:
        for place in (namespace, None):
            for pair in (*labels.items(), None):
                for matches, tally in self._by_label.get((place, pair), ()):
                    if all(match.covers(namespace, labels) for match in matches):
                        yield tally
