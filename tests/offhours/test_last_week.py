import numpy as np

from tests.builders import WINDOW, a_snapshot
from tests.fleets import aws
from tests.offhours.estate import sound_estate
from trimtab.model.reduction import Life, Track, reduce_to_blocks
from trimtab.model.usage import History, Key, NamespaceUsage
from trimtab.nodes.world import Settings, World
from trimtab.offhours.audit import audit
from trimtab.pricing.rates import Rates


def a_life(pod, node, first_hour, hours):
    cpu, memory = np.full(hours * 12, 0.1), np.full(hours, 1e8)
    return Life(pod, node=node, cpu=Track(first_hour * 12, cpu), memory=Track(first_hour, memory))


def test_it_names_the_nodes_that_stayed_up_and_for_whom():
    tuesday_morning = 7 * 24 + 15  # The window starts on a Monday at 16:00 in Bangkok.
    lives = {
        "staging": {"svc-0": [a_life("p", "shared", tuesday_morning, 12), a_life("q", "own", tuesday_morning, 12)]},
        "prod": {"shop": [a_life("r", "shared", 0, WINDOW.hours), a_life("s", "other", 0, WINDOW.hours)]},
    }

    def read(namespace):
        own = {Key("Deployment", name, "app"): each for name, each in lives.get(namespace, {}).items()}
        return NamespaceUsage(WINDOW, reduce_to_blocks(WINDOW.by_day(), own, {}))

    snapshot = a_snapshot(*sound_estate(1).values(), history=History("test", WINDOW, read))
    result, findings = audit(World(snapshot, Rates(aws()), Settings()), (), None)
    (node,) = result.nodes_awake
    assert (node.name, round(node.hours), list(map(str, node.held_by)), findings) == ("shared", 106, ["prod/shop"], [])
