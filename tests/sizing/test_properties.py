"""The safety rules, for random workloads and usage under every built-in and random custom policies."""

import random

import numpy as np
import pytest

from tests.builders import (
    a_container,
    a_cron_job,
    a_custom_policy,
    a_deployment,
    a_limit_range,
    a_quota,
    a_snapshot,
    an_autoscaler,
)
from tests.usage import Usage, applied, sizes_of
from trimtab.calc.calculation import calculate
from trimtab.calc.quotas import quota_lines
from trimtab.model.quantity import MI
from trimtab.model.rules import ResourceQuota
from trimtab.policy.built_in import BUILT_INS

CASES = 120


def random_policy(chance):
    def tuning(*floors):
        return {
            "optimizationStrategy": chance.choice(["p50", "p85", "p99.9", "max"]),
            "bufferPercentage": chance.choice([0, 7, 100]),
            "headroom": "0",
            "minimumImpactPercentage": chance.choice([0, 10, 60]),
            "minimumStepForScaleUp": chance.choice(floors),
            "minimumValueForScaleDown": chance.choice(floors),
            "limit": chance.choice([None, {"optimizationStrategy": "p50", "bufferPercentage": 0}]),
        }

    memory = tuning("0", "100Mi", "333M") | {"minimumHistoryToLowerLimit": chance.choice(["0s", "35d"])}
    return a_custom_policy(cpu=tuning("0", "33m", "100m"), memory=memory, lookbackPeriod=chance.choice(["1d", "14d"]))


def random_container(chance, name, style):
    cpu, memory = chance.choice([7, 100, 333, 2000]), chance.choice([50, 300, 1024, 5000])
    limits = (
        (cpu, memory)
        if style == "guaranteed"
        else [amount * chance.choice([0, 1, 1, 2, 5]) for amount in (cpu, memory)]
    )
    requests = [amount * (style != "bare") * (chance.random() < 0.9) for amount in (cpu, memory)]
    values = [
        f"{amount}{unit}" if amount and style != "bare" else None
        for amount, unit in zip([*requests, *limits], ["m", "Mi"] * 2, strict=True)
    ]
    args = [chance.choice(["-Xmx700m", "-XX:MaxRAMPercentage=70", "--max-old-space-size=200"])] * (
        chance.random() < 0.2
    )
    return a_container(name, *values, args=args, livenessProbe={"periodSeconds": 10} if chance.random() < 0.2 else None)


def add_usage(usage, chance, key):
    noise = np.random.default_rng(chance.randrange(2**32))
    cut = chance.choice([1, 40, usage.hours - 3])
    spans = (
        [range(hour, hour + 1) for hour in range(3, usage.hours, 9)]
        if key[0] == "CronJob"
        else [range(cut), range(cut, usage.hours)]
    )
    for index, hours in enumerate(spans * (chance.random() < 0.9)):
        cpu = chance.choice([2, 60, 900]) * noise.lognormal(0, 0.4, len(hours) * 12)
        memory = chance.choice([30, 280, 280, 1500]) * noise.lognormal(0, 0.1, len(hours))
        throttled = 0.5 if chance.random() < 0.07 else None
        usage.pod(
            cpu, memory, hours, key, throttled, revision=str(index), size=chance.choice([None, (1, 333, None, None)])
        )
    if chance.random() < 0.12:
        usage.killed(chance.choice([None, 300, 1024]), key)


def random_case(chance):
    usage, manifests = Usage(chance.choice([4, 4, 4, 36])), []
    for name in ("a", "b")[: chance.randint(1, 2)]:
        kind, style = (
            chance.choice(["Deployment"] * 3 + ["StatefulSet", "CronJob"]),
            chance.choice(["mixed"] * 3 + ["guaranteed", "bare"]),
        )
        containers = [random_container(chance, each, style) for each in ("app", "proxy")[: chance.randint(1, 2)]]
        manifests.append(
            a_cron_job(name, *containers)
            if kind == "CronJob"
            else a_deployment(name, *containers, kind=kind, replicas=2)
        )
        if kind == "Deployment" and chance.random() < 0.5:
            targets = {
                resource: chance.choice([40, 80, 130])
                for resource in chance.choice([["cpu"], ["memory"], ["cpu", "memory"]])
            }
            manifests.append(an_autoscaler(name, maximum=4, **targets))
        for container in containers:
            add_usage(usage, chance, (kind, name, container["name"]))
    if chance.random() < 0.3:
        items = [
            {"min": {"cpu": "50m", "memory": "48Mi"}},
            {"max": {"cpu": "2", "memory": "5000Mi"}},
            {"type": "Pod", "min": {"cpu": "100m"}},
        ]
        ratio = {"maxLimitRequestRatio": {"memory": chance.choice(["1", "2", "5"])}, "default": {"memory": "1Gi"}}
        manifests.append(a_limit_range(**chance.choice([*items, ratio, ratio])))
    if chance.random() < 0.3:
        manifests.append(
            a_quota({"requests.cpu": chance.choice(["2", "9"]), "requests.memory": chance.choice(["4Gi", "20Gi"])})
        )
    return usage.history, manifests


def errors(snapshot):
    return {
        each.object
        for each in calculate(snapshot, {}).findings
        if each.code in ("invalid-resources", "limit-range-violated")
    }


def worst_quota_use(snapshot):
    shapes = [each.shapes[0]._replace(pods=each.most_pods) for each in snapshot.workloads]
    return [line for quota in snapshot.cluster.all(ResourceQuota) for line in quota_lines(quota, shapes)]


def scaling_thresholds(snapshot):
    scaled = (each for each in snapshot.workloads if each.autoscaler)
    return [
        target.percent * each.shapes[0].requests.get(target.resource, 0)
        for each in scaled
        for target in each.autoscaler.targets
    ]


def check_container(advice, workload, history, name):
    now, new = advice.current, advice.recommended
    for size in (advice.target, new):
        if size and size.limits.memory_bytes and advice.usage.memory_bytes:
            assert size.limits.memory_bytes >= advice.usage.memory_bytes.peak
    if new is None:
        assert advice.reason
        return
    pairs = [
        (before[resource], after[resource])
        for before, after in ((now.requests, new.requests), (now.limits, new.limits))
        for resource in ("cpu", "memory")
    ]
    assert all(after is not None for before, after in pairs if before), "nothing is removed"
    if advice.usage.oom_kills:
        assert all(after >= before for before, after in pairs if before)
    if name in BUILT_INS:
        assert name == "percentile" or bool(new.limits.cpu_millis) == bool(now.limits.cpu_millis)
        assert history.window.hours >= 35 * 24 or (new.limits.memory_bytes or 2**63) >= (
            now.limits.memory_bytes or 2**63
        )
        assert new.requests.memory_bytes in (None, now.requests.memory_bytes) or new.requests.memory_bytes % MI == 0
    if workload.qos == "Guaranteed":
        assert new.requests == new.limits


def check_case(name, seed):
    chance = random.Random(f"{name} {seed}")
    history, manifests = random_case(chance)
    policy = a_custom_policy(base=name) if name in BUILT_INS else random_policy(chance)
    before = a_snapshot(*manifests)
    if errors(before):
        return 0
    sizes = sizes_of(history, *manifests, policy)
    changes = [change for sized in sizes.workloads for change in sized.changes]
    after = a_snapshot(*applied(manifests, changes))
    for sized, workload in zip(sizes.workloads, after.workloads, strict=True):
        for advice, member in zip(sized.containers, workload.members, strict=True):
            check_container(advice, sized.workload, history, name)
            assert member.unsized.current == (advice.recommended or advice.current), (
                "the changes give the recommendation"
            )
    assert not errors(after)
    for old, new in zip(worst_quota_use(before), worst_quota_use(after), strict=True):
        assert new.used <= max(old.used, new.hard)
    assert scaling_thresholds(after) == pytest.approx(scaling_thresholds(before), rel=0.051)
    assert [
        change
        for sized in sizes_of(history, *applied(manifests, changes), policy).workloads
        for change in sized.changes
    ] == []
    return bool(changes)


@pytest.mark.parametrize("name", [*BUILT_INS, "random", "another random"])
def test_the_safety_rules_hold_and_a_second_run_changes_nothing(name):
    assert sum(check_case(name, seed) for seed in range(CASES)) > CASES / 2
