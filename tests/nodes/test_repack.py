import random
from functools import cache

import pytest

from tests.builders import a_container, a_deployment
from tests.fleets import FAMILY, TYPE, a_machine, a_pool, a_world, affinity, an_app, aws, price
from trimtab.model.quantity import MI
from trimtab.nodes.repack import repack
from trimtab.pricing.allocatable import allocatable

TYPES = ["c6i.large", "m6i.large", "r6i.large", "c6i.xlarge", "m6i.xlarge", "r6i.xlarge", "m6i.2xlarge"]
ROOM = {name: allocatable(aws().types[name]) for name in TYPES}


def holds(kind, sizes):
    return (
        sum(cpu for cpu, _ in sizes) <= ROOM[kind]["cpu"] and sum(mib for _, mib in sizes) * MI <= ROOM[kind]["memory"]
    )


def exact_optimum(sizes):
    """Tries every way to split the pods among nodes."""

    @cache
    def node(members):
        own = [size for index, size in enumerate(sizes) if members >> index & 1]
        return min((price(kind) for kind in TYPES if holds(kind, own)), default=float("inf"))

    @cache
    def fleet(left):
        subsets = (members for members in range(1, left + 1) if members & left == members and members & left & -left)
        return min((node(members) + fleet(left ^ members) for members in subsets), default=0)

    return fleet(2 ** len(sizes) - 1)


def repacked(*manifests):
    world = a_world(*manifests)
    return repack(world, world.now, world.pending)


@pytest.mark.parametrize("seed", range(40))
def test_the_exact_optimum_lies_between_the_bound_and_the_fleet_found(seed):
    chance = random.Random(seed)
    sizes = [(chance.randrange(50, 3000), chance.randrange(64, 12_000)) for _ in range(chance.randint(2, 8))]
    pods = [
        a_deployment(f"{index}", a_container("app", f"{cpu}m", f"{mib}Mi")) for index, (cpu, mib) in enumerate(sizes)
    ]
    result = repacked(a_pool(requirements={TYPE: TYPES}), *pods)
    assert result.lower_bound_hourly - 1e-6 <= exact_optimum(sizes) <= result.hourly + 1e-6
    assert result.hourly <= result.first_fit_hourly
    homes = [[sizes[int(pod.removeprefix("shop/").split("-")[0])] for pod in node.pods] for node in result.nodes]
    assert sorted(size for home in homes for size in home) == sorted(sizes)
    assert all(holds(node.instance_type, home) for node, home in zip(result.nodes, homes, strict=True))


def test_a_pools_limits_hold_and_what_is_left_over_is_named():
    result = repacked(a_pool(limits={"cpu": "8"}), a_deployment("web", a_container(cpu="3"), replicas=3))
    assert (len(result.nodes), len(result.unplaced)) == (2, 1)


def test_replicas_that_must_be_apart_get_a_node_each():
    web = a_deployment("web", a_container(cpu="100m"), replicas=5, affinity=affinity("podAntiAffinity", "web"))
    result = repacked(a_pool(requirements={TYPE: TYPES}), web)
    assert [(node.instance_type, len(node.pods)) for node in result.nodes] == [("c6i.large", 1)] * 5


def test_a_pool_that_already_allows_better_types_needs_a_repack_and_no_widening(trimtab, saved):
    names = [f"n{index}" for index in range(6)]
    nodes = [a_machine(name, "c7i.2xlarge") for name in names]
    path = saved(a_pool(requirements={FAMILY: ["c7i", "r7i"]}), *nodes, *an_app("web", names * 4, "700m", "3300Mi"))
    report = trimtab("nodes", "--repack", "-f", path).report
    (pool,) = report["pools"]
    assert (pool["binds"], pool["requirements"], "already allows" in pool["diagnosis"]) == ("memory", None, True)
    assert report["repack"]["hourly"] < 0.75 * pool["hourly"]


def test_the_bound_allows_for_running_nodes_cheaper_than_the_pool_can_launch():
    nodes = [a_machine(name, "m6a.xlarge") for name in "abc"]
    result = repacked(a_pool(), *nodes, *an_app("web", ["a", "b"], "3800m"), *an_app("small", ["c"], "10m"))
    assert result.lower_bound_hourly < result.hourly == pytest.approx(2 * price("m6a.xlarge"))
