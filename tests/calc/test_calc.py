import subprocess
import sys

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tests.builders import a_container, a_cron_job, a_deployment, a_limit_range, a_quota, a_snapshot
from tests.lab.processes import ROOT, program
from trimtab.calc.fit import overall_fit
from trimtab.model.quantity import GI, MI

WEB = a_deployment(
    "web",
    a_container("app", "250m", "256Mi", memory_limit="512Mi"),
    a_container("metrics", "50m", "64Mi"),
    init=[a_container("setup", "50m", "32Mi")],
    replicas=3,
)


def test_the_worked_example(trimtab, saved):
    web = trimtab("calc", saved(WEB)).workload("web")
    assert web["pod"]["requests"] == {"cpuMillis": 300, "memoryBytes": 320 * MI}
    assert web["total"]["requests"] == {"cpuMillis": 900, "memoryBytes": 960 * MI}
    assert (web["pod"]["limits"]["cpuMillis"], web["qos"]) == (None, "Burstable")
    assert "shop/web  Deployment  Burstable  300m   320Mi   no limit" in trimtab("calc", saved(WEB), output="table").out


@pytest.mark.parametrize(
    ("flags", "fit"),
    [
        (["--node-cpu", "4", "--node-memory", "700Mi"], (2, "memory", 2)),
        (["--node-cpu", "500m", "--node-memory", "8Gi"], (1, "cpu", 3)),
        (["--node-cpu", "4", "--node-memory", "8Gi", "--node-pods", "2"], (2, "pods", 2)),
        (["--node-cpu", "200m"], (0, "cpu", None)),
    ],
)
def test_node_fit_names_the_scarcer_resource(trimtab, saved, flags, fit):
    outcome = trimtab("calc", saved(WEB), *flags)
    assert tuple(outcome.workload("web")["fit"].values()) == fit
    assert (outcome.report["fit"]["limitedBy"], outcome.report["fit"]["minNodes"]) == fit[1:]
    assert bool(outcome.findings("pod-exceeds-node")) == (fit[0] == 0)


@given(st.lists(st.tuples(st.integers(1, 4000), st.integers(1, 8192), st.integers(1, 6)), min_size=1, max_size=8))
def test_the_fewest_nodes_is_never_above_a_real_packing(apps):
    nodes = []
    for cpu, memory, replicas in sorted(apps, reverse=True):
        for _ in range(replicas):
            fitting = [node for node in nodes if node[0] >= cpu and node[1] >= memory]
            node = fitting[0] if fitting else nodes.append([4000, 8192]) or nodes[-1]
            node[:] = node[0] - cpu, node[1] - memory
    manifests = [
        a_deployment(f"w{i}", a_container("c", f"{c}m", f"{m}Mi"), replicas=r) for i, (c, m, r) in enumerate(apps)
    ]
    bound = overall_fit(a_snapshot(*manifests).workloads, {"cpu": 4000, "memory": 8 * GI}).min_nodes
    assert sum(cpu * replicas for cpu, _, replicas in apps) / 4000 <= bound <= len(nodes)


@pytest.mark.parametrize(
    ("container", "code", "words"),
    [
        (a_container(memory="1G"), "decimal-memory-unit", "954Mi: 7% less than 1Gi"),
        (a_container(memory="100m"), "memory-in-millibytes", "0.1 bytes"),
        (a_container(memory="512"), "memory-too-small", "512 bytes"),
        (a_container(cpu="500"), "cpu-too-large", "500 whole cores"),
        (a_container(cpu="0.5m"), "cpu-too-small", "rounds up to 1m"),
        (a_container(cpu_limit="4"), "limit-became-request", "4 of cpu"),
        (a_container("app", "1", "1Gi", None, "1Gi"), "not-guaranteed", '"app" has no cpu limit'),
        (a_container("app", "1", "1Gi", "1", "2Gi"), "not-guaranteed", "requests less memory than its limit"),
        (a_container(), "best-effort", "evicted first"),
        (a_container(memory="1Gi", memory_limit="1G"), "invalid-resources", "above its limit of 1G"),
        (a_container(resources={"requests": {"mem": "1Gi"}}), "invalid-resources", '"mem", which is no resource name'),
    ],
)
def test_each_common_mistake_gets_a_finding_with_its_place(trimtab, saved, container, code, words):
    (finding,) = trimtab("calc", saved(a_deployment("web", container))).findings(code)
    assert words in finding["message"]
    assert finding["location"].endswith("input.yaml:1")


def test_a_sound_guaranteed_pod_gets_no_finding(trimtab, saved):
    assert (
        trimtab("calc", saved(a_deployment("web", a_container("app", "1", "1Gi", "1000m", "1024Mi")))).report[
            "findings"
        ]
        == []
    )


def test_an_init_container_that_sets_the_request_is_pointed_out(trimtab, saved):
    manifest = a_deployment("web", a_container(cpu="100m"), init=[a_container("migrate", cpu="2")])
    assert "reserve 2 of cpu" in trimtab("calc", saved(manifest)).findings("init-sets-request")[0]["message"]


def test_a_range_default_below_the_request_makes_the_pod_invalid(trimtab, saved):
    outcome = trimtab("calc", saved(WEB, a_limit_range(default={"cpu": "100m"})))
    assert "250m of cpu, above its limit of 100m" in outcome.findings("invalid-resources")[0]["message"]
    assert "cpu limit 100m" in outcome.findings("limit-range-default")[0]["message"]


def test_a_quota_counts_all_replicas(trimtab, saved):
    path = saved(
        WEB, a_quota({"requests.cpu": "800m", "memory": "1Gi", "pods": "3", "services": "1", "limits.cpu": "9"})
    )
    outcome = trimtab("calc", path)
    used = {each["resource"]: (each["used"], each["hard"]) for each in outcome.report["namespaces"][0]["quotas"]}
    assert used == {"requests.cpu": (900, 800), "memory": (960 * MI, GI), "pods": (3, 3), "limits.cpu": (0, 9000)}
    assert [len(outcome.findings(code)) for code in ("quota-exceeded", "quota-needs-value")] == [1, 1]
    assert trimtab("calc", path, "--fail-on", "error").status == 1


def test_a_scoped_quota_counts_only_pods_in_its_scope(trimtab, saved):
    scope = {"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": ["high"]}]}
    urgent = a_deployment("urgent", a_container(cpu="2"), priorityClassName="high")
    report = trimtab("calc", saved(WEB, urgent, a_quota({"cpu": "5"}, scopeSelector=scope))).report
    assert report["namespaces"][0]["quotas"][0]["used"] == 2000


def test_it_reads_what_helm_renders_from_a_pipe(tmp_path):
    helm = program("helm")
    subprocess.run([helm, "create", "shop"], cwd=tmp_path, check=True, capture_output=True)
    values = ["--set", "replicaCount=4,resources.limits.cpu=250m,resources.limits.memory=1Gi"]
    rendered = subprocess.run(
        [helm, "template", "shop", "--skip-tests", *values], cwd=tmp_path, check=True, capture_output=True
    )
    done = subprocess.run(
        [sys.executable, "-m", "trimtab", "calc", "-", "-o", "csv"], input=rendered.stdout, capture_output=True
    )
    assert f",4,Guaranteed,250,250,{GI},{GI},1000,1000,{4 * GI}," in done.stdout.decode()


def test_the_pre_commit_hook_fails_on_a_mistake_and_passes_over_other_files(trimtab, saved):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    command = [*hook["entry"].split()[1:], *hook["args"], saved("replicas: 2\n", name="values.yaml")]
    assert trimtab(*command, saved(WEB)).status == 0
    assert trimtab(*command, saved(a_deployment("web", a_container(memory="100m")))).status == 1


def test_every_public_manifest_is_read(trimtab, public_data):
    outcome = trimtab("calc", public_data / "manifests")
    assert outcome.workload("node-exporter")["pod"]["requests"] == {"cpuMillis": 112, "memoryBytes": 200 * MI}
    assert outcome.report["filesPassedOver"] > 10
    for folder in (public_data / "manifests").iterdir():
        assert trimtab("calc", folder).status == 0


def test_a_real_clusters_dump_is_read(trimtab, public_data):
    outcome = trimtab("calc", public_data / "cluster-dump")
    assert (
        outcome.workload("weave-net")["replicas"],
        outcome.workload("coredns")["total"]["requests"]["cpuMillis"],
    ) == (3, 200)
    assert not [each for each in outcome.report["workloads"] if each["kind"] in ("ReplicaSet", "Pod")]


def test_idle_cron_jobs_do_not_exceed_a_quota(trimtab, saved):
    jobs = [a_cron_job(name, a_container(cpu="1")) for name in "abc"]
    outcome = trimtab("calc", saved(*jobs, a_quota({"cpu": "2"})), "--fail-on", "error")
    assert "all CronJobs ran at once" in outcome.findings("quota-tight")[0]["message"]
