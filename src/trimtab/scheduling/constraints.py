"""Reads a pod's spec as constraints, as the scheduler's filter plugins would."""

from collections.abc import Iterator, Mapping, Sequence

from trimtab.model.cluster import Cluster
from trimtab.model.machines import HOSTNAME
from trimtab.model.meta import KubeObject
from trimtab.model.placement import Affinity, NodeAffinity, NodeSelectorTerm, PodAffinity, PodAffinityTerm
from trimtab.model.pods import PodSpec
from trimtab.model.selectors import LabelSelector, Requirement
from trimtab.model.words import listed
from trimtab.scheduling.hosts import Hosts, Mask
from trimtab.scheduling.pods import Constraint, Traits
from trimtab.scheduling.storage import Tie
from trimtab.scheduling.topology import Match, Tally, Topology

SOFT = "soft-constraint"
_EVERY_ADDRESS = ("", "0.0.0.0")
# The order in which Karpenter gives preferences up.
_POD_AFFINITY, _ANTI_AFFINITY, _NODE_AFFINITY, _SPREAD, _TAINTS = range(5)


def short(key: str) -> str:
    return "node" if key == HOSTNAME else key.rpartition("/")[2]


def required_node_terms(spec: PodSpec) -> tuple[NodeSelectorTerm, ...] | None:
    required = (
        spec.affinity
        and spec.affinity.node_affinity
        and spec.affinity.node_affinity.required_during_scheduling_ignored_during_execution
    )
    return required.node_selector_terms if required else None


def named_nodes(spec: PodSpec) -> list[str]:
    """The nodes that a selector or affinity names outright."""
    if HOSTNAME in spec.node_selector:
        return [spec.node_selector[HOSTNAME]]
    names = [
        [
            name
            for each in (*term.match_expressions, *term.match_fields)
            if each.key in (HOSTNAME, "metadata.name") and each.operator == "In"
            for name in each.values
        ]
        for term in required_node_terms(spec) or ()
    ]
    return [name for own in names for name in own] if all(names) else []


class Compiler:
    def __init__(self, cluster: Cluster, hosts: Hosts, topology: Topology) -> None:
        self._hosts, self._topology = hosts, topology
        self._namespaces = {
            each.metadata.name: each.metadata.labels for each in cluster.all(KubeObject) if each.kind == "Namespace"
        }
        self._repelled: dict[Tally, list[tuple[Tally, Constraint]]] = {}
        self._masks: dict[object, Mask] = {}

    def compile(self, traits: Traits, spec: PodSpec, volumes: Sequence[Tie]) -> None:
        selected, tolerated = self._selected(spec), self._tolerated(spec, "NoSchedule", "NoExecute")
        affinity = spec.affinity or Affinity()
        traits.constraints += [
            *self._node_constraints(traits, spec, selected, tolerated),
            *self._volume_constraints(traits, volumes),
            *self._port_constraints(traits, spec),
            *self._affinity(traits, affinity.pod_affinity or PodAffinity()),
            *self._anti_affinity(traits, affinity.pod_anti_affinity or PodAffinity()),
            *self._spread(traits, spec, selected, tolerated),
        ]

    def link(self, traits: Traits) -> None:
        """Once all pods are compiled: the tallies that count this one, and the pods whose anti-affinity repels it."""
        for tally in list(self._topology.counting(traits.owner.namespace or "", traits.labels)):
            traits.tallies.append(tally)
            for owners, rule in self._repelled.get(tally, ()):
                if (
                    rule.selects_itself
                    and rule.owner == traits.owner
                    and any(each.tally == tally for each in traits.constraints)
                ):
                    continue
                text = f"{rule.owner} keeps pods like it out of its {short(tally.domains.key)}"
                traits.constraints.append(Constraint("anti-affinity", rule.owner, text, "apart", tally=owners))

    def _selected(self, spec: PodSpec) -> Mask:
        terms = required_node_terms(spec)
        key = frozenset(spec.node_selector.items()), terms
        if key not in self._masks:
            mask = self._hosts.matching(
                Requirement(label, "In", (value,)) for label, value in spec.node_selector.items()
            )
            self._masks[key] = mask if terms is None else mask & self._hosts.matching_any(terms)
        return self._masks[key]

    def _tolerated(self, spec: PodSpec, *effects: str) -> Mask:
        if (key := (spec.tolerations, effects)) not in self._masks:
            self._masks[key] = self._hosts.tolerated(spec.tolerations, *effects)
        return self._masks[key]

    def _node_constraints(self, traits: Traits, spec: PodSpec, selected: Mask, tolerated: Mask) -> Iterator[Constraint]:
        owner = traits.owner
        if names := named_nodes(spec):
            yield Constraint("pinned-to-node", owner, f"it selects the node {listed(names, 3)} by name", mask=selected)
        elif spec.node_selector or required_node_terms(spec) is not None:
            yield Constraint("node-selector", owner, "its node selector or affinity does not match", mask=selected)
        yield Constraint("taint", owner, "it does not tolerate a taint", mask=tolerated)
        preferred = (
            (spec.affinity and spec.affinity.node_affinity) or NodeAffinity()
        ).preferred_during_scheduling_ignored_during_execution
        if preferred:
            mask = self._hosts.matching_any([max(preferred, key=lambda term: term.weight).preference])
            yield Constraint(SOFT, owner, "it prefers other nodes", mask=mask, given_up=_NODE_AFFINITY)
        if not (mask := self._tolerated(spec, "PreferNoSchedule")).all():
            yield Constraint(SOFT, owner, "it does not tolerate a PreferNoSchedule taint", mask=mask, given_up=_TAINTS)

    def _volume_constraints(self, traits: Traits, volumes: Sequence[Tie]) -> Iterator[Constraint]:
        for tie in (tie for tie in volumes if tie.terms):
            if tie.terms not in self._masks:
                self._masks[tie.terms] = self._hosts.matching_any(tie.terms)
            code, text = (
                ("local-storage", "is on one node's disk") if tie.is_local else ("volume-zone", "is in another zone")
            )
            yield Constraint(
                code,
                traits.owner,
                f"its volume {text}",
                mask=self._masks[tie.terms],
                is_ignored_by_karpenter=tie.is_local,
            )

    def _port_constraints(self, traits: Traits, spec: PodSpec) -> Iterator[Constraint]:
        running = (*spec.containers, *(each for each in spec.init_containers if each.restarts_always))
        for port in (port for container in running for port in container.ports):
            if number := port.host_port or (port.container_port if spec.host_network else 0):
                address = "*" if port.host_ip in _EVERY_ADDRESS else port.host_ip
                nodes = self._topology.domains(HOSTNAME)
                anywhere, everywhere, own = (
                    self._topology.named((number, port.protocol, each), nodes) for each in ("", "*", address)
                )
                traits.tallies += (anywhere, own)
                for tally in (anywhere,) if address == "*" else (everywhere, own):
                    yield Constraint("host-port", traits.owner, f"host port {number} is taken", "apart", tally=tally)

    def _match(self, traits: Traits, term: PodAffinityTerm) -> Match:
        namespaces: frozenset[str] | None = frozenset(term.namespaces or [traits.owner.namespace or ""])
        if (chooser := term.namespace_selector) is not None:
            chosen = (name for name, labels in self._namespaces.items() if chooser.matches(labels))
            namespaces = None if chooser == LabelSelector() else frozenset((*term.namespaces, *chosen))
        selector = _with_own_values(term.label_selector, traits.labels, term.match_label_keys, term.mismatch_label_keys)
        return Match(selector, namespaces)

    def _affinity(self, traits: Traits, rules: PodAffinity) -> Iterator[Constraint]:
        required = rules.required_during_scheduling_ignored_during_execution
        # The scheduler counts only pods that meet every required term.
        groups = [(term, required, None) for term in required]
        preferred = [
            (each.pod_affinity_term, (each.pod_affinity_term,), _POD_AFFINITY)
            for each in rules.preferred_during_scheduling_ignored_during_execution
        ]
        for term, terms, given_up in (*groups, *preferred):
            matches = tuple(self._match(traits, each) for each in terms)
            yield Constraint(
                "pod-affinity" if given_up is None else SOFT,
                traits.owner,
                f"it {'must' if given_up is None else 'prefers to'} share a {short(term.topology_key)} with other pods",
                "together",
                tally=self._topology.of_matching(matches, self._topology.domains(term.topology_key)),
                selects_itself=all(match.covers(traits.owner.namespace or "", traits.labels) for match in matches),
                given_up=given_up,
            )

    def _anti_affinity(self, traits: Traits, rules: PodAffinity) -> Iterator[Constraint]:
        required = [(term, None) for term in rules.required_during_scheduling_ignored_during_execution]
        preferred = [
            (each.pod_affinity_term, _ANTI_AFFINITY)
            for each in rules.preferred_during_scheduling_ignored_during_execution
        ]
        for term, given_up in (*required, *preferred):
            match, domains = self._match(traits, term), self._topology.domains(term.topology_key)
            tally, is_own = (
                self._topology.of_matching((match,), domains),
                match.covers(traits.owner.namespace or "", traits.labels),
            )
            text = f"it {'may not' if given_up is None else 'prefers not to'} share a {short(term.topology_key)} with "
            text += "another replica" if is_own else "certain other pods"
            rule = Constraint(
                "anti-affinity" if given_up is None else SOFT,
                traits.owner,
                text,
                "apart",
                tally=tally,
                selects_itself=is_own,
                given_up=given_up,
            )
            if given_up is None:
                owners = self._topology.named((tally.id, traits.owner), domains)
                traits.tallies.append(owners)
                if all(known != owners for known, _ in self._repelled.setdefault(tally, [])):
                    self._repelled[tally].append((owners, rule))
            yield rule

    def _spread(self, traits: Traits, spec: PodSpec, selected: Mask, tolerated: Mask) -> Iterator[Constraint]:
        hard_keys = [
            each.topology_key for each in spec.topology_spread_constraints if each.when_unsatisfiable == "DoNotSchedule"
        ]
        for each in spec.topology_spread_constraints:
            eligible = self._hosts.matching(Requirement(key, "Exists") for key in hard_keys if key != HOSTNAME)
            eligible &= selected if each.node_affinity_policy == "Honor" else True
            eligible &= tolerated if each.node_taints_policy == "Honor" else True
            namespace, is_hard = traits.owner.namespace or "", each.when_unsatisfiable == "DoNotSchedule"
            match = Match(
                _with_own_values(each.label_selector, traits.labels, each.match_label_keys, ()), frozenset([namespace])
            )
            yield Constraint(
                "topology-spread" if is_hard else SOFT,
                traits.owner,
                f"it {'must' if is_hard else 'prefers to'} spread by {short(each.topology_key)}, "
                f"with a skew of at most {each.max_skew}",
                "spread",
                tally=self._topology.of_matching((match,), self._topology.domains(each.topology_key, eligible)),
                selects_itself=match.covers(namespace, traits.labels),
                max_skew=each.max_skew,
                min_domains=each.min_domains or 0,
                given_up=None if is_hard else _SPREAD,
            )


def _with_own_values(
    selector: LabelSelector | None, labels: Mapping[str, str], same: Sequence[str], different: Sequence[str]
) -> LabelSelector:
    if selector is None:  # A null selector matches nothing.
        return LabelSelector(match_expressions=(Requirement("", "In"),))
    extra = [
        Requirement(key, operator, (labels[key],))
        for keys, operator in ((same, "In"), (different, "NotIn"))
        for key in keys
        if key in labels
    ]
    return LabelSelector(selector.match_labels, (*selector.match_expressions, *extra))
