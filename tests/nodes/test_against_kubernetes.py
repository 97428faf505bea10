import random

import pytest
import yaml

from tests.builders import a_container, a_deployment, a_node
from tests.fleets import CATEGORY, FAMILY, TYPE, a_budget, a_machine, a_pool, a_world, an_app
from tests.lab.processes import wait_for

RULES = [
    {field: value} for field in ("minAvailable", "maxUnavailable") for value in (0, 1, 2, "0%", "34%", "51%", "100%")
]


def test_computed_allowances_equal_the_disruption_controllers(plane):
    chance = random.Random(0)
    plane.namespace("shop")
    plane.create(a_node("node", pods="500"))
    cases = {f"app-{index}": (rule, chance.randint(1, 4)) for index, rule in enumerate([*RULES * 3, {}])}
    for name, (rule, replicas) in cases.items():
        plane.create(a_deployment(name, a_container(), replicas=replicas), a_budget(name, **rule))
    for pod in chance.sample(plane.start_pods("shop", sum(replicas for _, replicas in cases.values())), 15):
        status = {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}
        plane.patch(f"/api/v1/namespaces/shop/pods/{pod['metadata']['name']}/status", status)

    def listed(root, kind):
        found = plane.get(f"{root}/namespaces/shop/{kind.lower()}s")
        return [{"apiVersion": found["apiVersion"], "kind": kind, **each} for each in found["items"]]

    objects = listed("/api/v1", "Pod") + listed("/apis/apps/v1", "ReplicaSet") + listed("/apis/apps/v1", "Deployment")

    def settled():
        budgets = listed("/apis/policy/v1", "PodDisruptionBudget")
        healthy = sum(each["status"]["currentHealthy"] for each in budgets)
        return budgets if healthy == sum(replicas for _, replicas in cases.values()) - 15 else None

    real = wait_for(settled, "the budgets to settle")
    world = a_world(*objects, *(each | {"status": {}} for each in real))
    computed = {each.stored.metadata.name: each.allowance for each in world.gates.budgets.all}
    assert computed == {each["metadata"]["name"]: each["status"]["disruptionsAllowed"] for each in real}
    assert len(set(computed.values())) > 3


@pytest.mark.parametrize("allow", [(), ("--allow", "spot", "--allow", "arm64", "--allow", "burstable")])
@pytest.mark.parametrize(
    "requirements",
    [{TYPE: ["c6i.xlarge"]}, {FAMILY: ["c6i"]}, {CATEGORY: ["c"]}, {"eks.amazonaws.com/instance-family": ["c6i"]}],
)
def test_the_mended_pool_passes_karpenters_own_definition(plane, public_data, trimtab, saved, requirements, allow):
    plane.install(yaml.safe_load((public_data / "crds" / "karpenter.sh_nodepools.yaml").read_text()))
    pool = a_pool(requirements=requirements)
    cluster = saved(pool, a_machine("a", "c6i.xlarge"), *an_app("web", ["a"], "200m", "6Gi"))
    (shape,) = trimtab("nodes", "-f", cluster, *allow).report["pools"]
    pool["spec"]["template"]["spec"]["requirements"] = shape["requirements"]
    assert plane.submit(pool, dryRun="All", fieldValidation="Strict").is_success
    assert ("spot" in str(shape["requirements"])) == bool(allow)
    pool["spec"]["template"]["spec"]["requirements"][0]["operator"] = "Near"
    assert not plane.submit(pool, dryRun="All").is_success
