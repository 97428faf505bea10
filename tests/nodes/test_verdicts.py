import pytest

from tests.builders import a_container, a_deployment, a_pod, an_object
from tests.fleets import (
    CAPACITY,
    CATEGORY,
    FAMILY,
    HOSTNAME,
    TYPE,
    ZONE,
    ZONES,
    a_budget,
    a_machine,
    a_pool,
    a_volume,
    affinity,
    an_app,
    mounting,
    price,
    spread,
)

PAIR = [a_machine("a"), a_machine("b"), *an_app("filler", ["b"])]
ONE_NODE = pytest.approx(price("m6i.xlarge"))


def reason(verdict, code):
    (found,) = [each for each in verdict["details"] if each["code"] == code]
    return found


def test_a_node_whose_pods_fit_elsewhere_is_deleted_and_each_pod_has_its_place(judged):
    verdict = judged(a_pool(), *PAIR, *an_app("web", ["a", "a"]))["a"]
    assert (verdict["verdict"], verdict["reasons"], verdict["savingHourly"]) == ("delete", [], ONE_NODE)
    assert {each["pod"]: each["to"] for each in verdict["moves"]} == {"shop/web-0": "b", "shop/web-1": "b"}


def test_a_pod_with_nowhere_to_go_names_its_obstacle(judged):
    verdict = judged(a_pool(), *PAIR, *an_app("web", ["a"], cpu="3500m"))["a"]
    assert (verdict["verdict"], verdict["reasons"]) == ("stays", ["no-cheaper-type"])
    assert "3500m of cpu" in verdict["moves"][0]["obstacle"]


def test_a_cheaper_type_replaces_it_and_its_estimated_room_is_flagged(judged):
    verdict = judged(a_pool(requirements={FAMILY: ["m6i"]}), a_machine("a"), *an_app("web", ["a"]))["a"]
    assert (verdict["verdict"], verdict["replacement"]["instanceType"]) == ("replace", "m6i.large")
    assert verdict["replacement"]["isEstimate"]
    assert verdict["savingHourly"] == pytest.approx(price("m6i.xlarge") - price("m6i.large"))


def test_a_live_node_overrides_the_estimate_of_allocatable(judged):
    cluster = [a_pool(requirements={FAMILY: ["m6i"]}), a_machine("a"), *an_app("web", ["a"], memory="7300Mi")]
    assert judged(*cluster)["a"]["verdict"] == "stays"
    live = a_machine("live", "m6i.large", unschedulable=True)
    live["status"]["allocatable"]["memory"] = "7400Mi"
    replacement = judged(*cluster, live)["a"]["replacement"]
    assert (replacement["instanceType"], replacement["isEstimate"]) == ("m6i.large", False)


def test_daemonsets_count_on_the_replacement(judged):
    cluster = [a_pool(requirements={FAMILY: ["m6i"]}), a_machine("a"), *an_app("web", ["a"], cpu="1500m")]
    assert judged(*cluster, *an_app("agent", ["a"], cpu="400m", kind="DaemonSet"))["a"]["verdict"] == "replace"
    assert judged(*cluster, *an_app("agent", ["a"], cpu="500m", kind="DaemonSet"))["a"]["verdict"] == "stays"


@pytest.mark.parametrize(
    ("code", "pool", "others"),
    [
        ("pdb-blocks", {}, [*an_app("web", ["a", "a"]), a_budget("web", minAvailable="51%")]),
        (
            "pdb-overlap",
            {},
            [*an_app("web", ["a", "a"]), *(a_budget("web", name, maxUnavailable=1) for name in "ab")],
        ),
        ("do-not-disrupt", {}, an_app("web", ["a"], annotations={"karpenter.sh/do-not-disrupt": "true"})),
        ("consolidation-off", {"consolidateAfter": "Never"}, an_app("web", ["a"])),
        ("consolidation-off", {"consolidationPolicy": "WhenEmpty"}, an_app("web", ["a"])),
        ("budget-zero", {"budgets": [{"nodes": "0"}]}, an_app("web", ["a"])),
    ],
)
def test_a_gate_blocks_and_its_fix_alone_is_worth_the_node(judged, code, pool, others):
    pinned = an_app("anchor", ["b"], nodeSelector={HOSTNAME: "b"})
    verdict = judged(a_pool(disruption=pool), a_machine("a"), a_machine("b"), *pinned, *others)["a"]
    assert (verdict["verdict"], verdict["reasons"], verdict["savingHourly"]) == ("blocked", [code], 0)
    assert (reason(verdict, code)["lasting"], reason(verdict, code)["savingHourly"]) == (True, ONE_NODE)


def test_every_reason_is_given_and_a_fix_that_leaves_another_saves_nothing(judged):
    apart = an_app("web", ["a", "b"], affinity=affinity("podAntiAffinity", "web"))
    verdict = judged(a_pool(), *PAIR, *apart, a_budget("web", maxUnavailable=0))["a"]
    assert verdict["reasons"] == ["pdb-blocks", "anti-affinity", "no-cheaper-type"]
    assert [reason(verdict, code)["savingHourly"] for code in ("pdb-blocks", "anti-affinity")] == [0, 0]


def test_a_live_budget_status_wins_and_an_unready_pod_is_a_passing_reason(judged):
    web, status = an_app("web", ["a", "a"]), {"disruptionsAllowed": 0, "expectedPods": 2}
    assert judged(a_pool(), *PAIR, *web, a_budget("web", maxUnavailable=1))["a"]["verdict"] == "delete"
    verdict = judged(a_pool(), *PAIR, *web, a_budget("web", maxUnavailable=1, status=status))["a"]
    assert (verdict["verdict"], reason(verdict, "pdb-blocks")["lasting"]) == ("blocked", False)


def test_a_sole_replica_is_priced_with_and_without_a_second(judged):
    verdict = judged(a_pool(), *PAIR, *an_app("web", ["a"]), a_budget("web", minAvailable=1))["a"]
    assert "a month with a second replica, or $" in reason(verdict, "pdb-blocks")["fix"]


def test_a_scheduled_budget_says_when_karpenter_can_act(trimtab, saved):
    weekend = {"budgets": [{"nodes": "0", "schedule": "0 17 * * fri", "duration": "64h"}]}
    path = saved(a_pool(disruption=weekend), *PAIR, *an_app("web", ["a"]))

    def on(time):
        usage = f"timestamp,namespace,workload,container,cpu_cores,memory_bytes\n{time},shop,web,app,0.1,1e8\n"
        return trimtab("nodes", "a", "-f", path, "--usage", saved(usage, name="usage.csv")).report["nodes"][0]

    saturday = reason(on("2026-02-28T12:00:00Z"), "budget-zero")
    assert ("can act from Monday 09:00" in saturday["message"], saturday["lasting"]) == (True, False)
    assert on("2026-03-02T10:00:00Z")["verdict"] == "delete"


@pytest.mark.parametrize(
    ("code", "spec"),
    [
        ("anti-affinity", {"affinity": affinity("podAntiAffinity", "web")}),
        ("topology-spread", {"topologySpreadConstraints": spread("web")}),
        ("soft-constraint", {"affinity": affinity("podAntiAffinity", "web", soft=True)}),
        ("host-port", {"container": a_container(ports=[{"containerPort": 80, "hostPort": 80}])}),
    ],
)
def test_a_constraint_keeps_a_node_and_is_priced(judged, code, spec):
    verdict = judged(a_pool(), *PAIR, *an_app("web", ["a", "b"], **spec))["a"]
    assert (verdict["verdict"], reason(verdict, code)["savingHourly"]) == ("stays", ONE_NODE)


def test_preferences_can_be_ignored_as_karpenter_can(judged):
    web = an_app("web", ["a", "b"], affinity=affinity("podAntiAffinity", "web", soft=True))
    assert judged(a_pool(), *PAIR, *web, options=["--ignore-preferences"])["a"]["verdict"] == "delete"


def test_a_pod_that_names_its_node_keeps_it(judged):
    verdict = judged(a_pool(), *PAIR, *an_app("web", ["a"], nodeSelector={HOSTNAME: "a"}))["a"]
    assert (verdict["verdict"], verdict["reasons"][0]) == ("stays", "pinned-to-node")


def test_a_volume_keeps_its_pod_in_its_zone(judged):
    nodes = a_machine("a"), a_machine("b", zone=ZONES[1])
    database = [*an_app("db", ["a"], volumes=mounting("data")), *a_volume("data", ZONE, ZONES[0])]
    verdict = judged(a_pool(), *nodes, *database)["a"]
    assert (verdict["verdict"], verdict["reasons"][0]) == ("stays", "volume-zone")


def test_local_storage_does_not_stop_karpenter_and_no_saving_is_counted(judged):
    database = [*an_app("db", ["a"], volumes=mounting("data")), *a_volume("data", HOSTNAME, "a", local={"path": "/d"})]
    verdict = judged(a_pool(), *PAIR, *database)["a"]
    assert (verdict["verdict"], reason(verdict, "local-storage")["effect"]) == ("delete", "risk")
    assert (verdict["savingHourly"], verdict["moves"][0]["to"]) == (0, None)


@pytest.mark.parametrize("spec", [{"schedulerName": "volcano"}, {"resourceClaims": [{"name": "gpu"}]}])
def test_what_is_not_modelled_keeps_a_pod_in_place(judged, spec):
    verdict = judged(a_pool(), *PAIR, *an_app("web", ["a"], **spec))["a"]
    assert (verdict["verdict"], verdict["reasons"]) == ("stays", ["not-modelled"])


def test_spot_replaces_spot_only_behind_the_gate(judged):
    pool = a_pool(requirements={CAPACITY: ["spot"], CATEGORY: ["c", "m", "r"]})
    cluster = pool, a_machine("a", "m6i.8xlarge", capacity="spot"), *an_app("web", ["a"])
    assert judged(*cluster)["a"]["reasons"] == ["spot-to-spot"]
    assert judged(*cluster, options=["--spot-to-spot"])["a"]["verdict"] == "replace"


def test_one_node_is_never_replaced_by_two_and_the_cheaper_split_is_shown(judged):
    pool = a_pool(requirements={TYPE: ["m6i.2xlarge", "m6i.12xlarge"]})
    verdict = judged(pool, a_machine("a", "m6i.12xlarge"), *an_app("web", ["a"] * 4, cpu="3"))["a"]
    assert verdict["verdict"] == "stays"
    assert "2 m6i.2xlarge" in reason(verdict, "single-replacement")["message"]


def test_a_v1beta1_pool_is_read(judged):
    pool = a_pool() | {"apiVersion": "karpenter.sh/v1beta1"}
    pool["spec"]["disruption"] = {"consolidationPolicy": "WhenUnderutilized"}
    assert judged(pool, *PAIR)["a"]["verdict"] == "delete"


def test_a_node_claim_shows_that_the_node_is_not_yet_consolidatable(judged):
    status = {"nodeName": "a", "conditions": [{"type": "Initialized", "status": "True"}]}
    claim = an_object("karpenter.sh/v1", "NodeClaim", "claim", None, status=status)
    verdict = judged(a_pool(disruption={"consolidateAfter": "5m"}), *PAIR, claim)["a"]
    assert (verdict["verdict"], reason(verdict, "consolidate-after")["lasting"]) == ("blocked", False)


def test_without_karpenter_node_groups_get_a_what_if(judged):
    nodes = [a_machine(name, pool=None, labels={"eks.amazonaws.com/nodegroup": "main"}) for name in "ab"]
    verdict = judged(*nodes, *an_app("web", ["a", "b"]))["a"]
    assert (verdict["verdict"], verdict["whatIf"], verdict["nodePool"]) == ("delete", True, "main")


def test_an_unknown_node_name_is_refused(trimtab):
    assert 'no node "nope"' in trimtab("nodes", "nope", "--demo").error


def test_the_checklist_needs_only_manifests(trimtab, saved):
    path = saved(
        a_deployment("fine", replicas=3, topologySpreadConstraints=spread("fine", ZONE)),
        a_budget("fine", maxUnavailable=1),
        a_deployment("budgeted", replicas=2),
        a_budget("budgeted", minAvailable=2),
        a_deployment("apart", replicas=2, affinity=affinity("podAntiAffinity", "apart")),
        a_deployment("spread", replicas=2, topologySpreadConstraints=spread("spread")),
        a_deployment("stored", volumes=mounting("data")),
        *a_volume("data", HOSTNAME, "a", local={"path": "/d"}),
        a_deployment("pinned", nodeSelector={HOSTNAME: "a"}),
    )
    failing = {
        each["name"]: [condition["name"] for condition in each["checklist"] if not condition["passes"]]
        for each in trimtab("nodes", "-f", path).report["workloads"]
    }
    assert failing == {
        "fine": [],
        "budgeted": ["disruption-budget"],
        "apart": ["anti-affinity"],
        "spread": ["topology-spread"],
        "stored": ["storage"],
        "pinned": ["node-pin"],
    }


def test_a_bare_pod_would_be_lost_so_no_saving_is_counted(judged):
    verdict = judged(a_pool(), *PAIR, a_pod("debug", nodeName="a", status={"phase": "Running"}))["a"]
    assert (verdict["verdict"], verdict["reasons"], verdict["savingHourly"]) == ("delete", ["bare-pod"], 0)


def test_a_node_takes_no_more_volumes_than_it_can_attach(judged):
    def with_limit(count):
        drivers = {"drivers": [{"name": "disk", "allocatable": {"count": count}}]}
        cluster = [a_pool(), *PAIR]
        for node in "ab":
            cluster += *an_app(f"db-{node}", [node], volumes=mounting(node)), *a_volume(node, ZONE, ZONES[0])
            cluster.append(an_object("storage.k8s.io/v1", "CSINode", node, None, spec=drivers))
        return judged(*cluster)["a"]

    assert (with_limit(2)["verdict"], with_limit(1)["verdict"]) == ("delete", "stays")
    assert "1 of disk volumes" in with_limit(1)["moves"][0]["obstacle"]


def test_pods_that_share_a_disk_are_not_parted(judged):
    sharing = [*an_app("db", ["a", "a"], volumes=mounting("data")), *a_volume("data", ZONE, ZONES[0])]
    assert judged(a_pool(), *PAIR, *sharing)["a"]["reasons"] == ["not-modelled"]


def test_leaving_a_reservation_saves_nothing(judged):
    reserved = a_machine("a", capacity="reserved"), *an_app("web", ["a"])
    verdict = judged(a_pool(requirements={FAMILY: ["m6i"]}), *reserved)["a"]
    assert (verdict["verdict"], verdict["reasons"]) == ("stays", ["reserved"])


def test_a_windows_node_gets_no_linux_price(judged):
    verdict = judged(a_pool(), a_machine("a", labels={"kubernetes.io/os": "windows"}), *an_app("web", ["a"]))["a"]
    assert (verdict["hourly"], verdict["reasons"]) == (None, ["unpriced"])


def test_too_few_cheaper_types_for_min_values_keep_the_node(judged):
    pool = a_pool(requirements={TYPE: ["m6i.large", "m6i.xlarge"]})
    pool["spec"]["template"]["spec"]["requirements"][1]["minValues"] = 2
    assert judged(pool, a_machine("a"), *an_app("web", ["a"]))["a"]["verdict"] == "stays"


def test_a_cheaper_split_may_mix_sizes(judged):
    cluster = a_pool(requirements={FAMILY: ["m6i"]}), a_machine("a", "m6i.12xlarge"), *an_app("web", ["a"] * 11, "3")
    assert "1 m6i.8xlarge and 1 m6i.xlarge" in reason(judged(*cluster)["a"], "single-replacement")["message"]


def test_files_with_nodes_and_no_pods_are_not_an_empty_cluster(trimtab, saved):
    outcome = trimtab("scan", "-f", saved(a_pool(), a_machine("a"), a_deployment("web")))
    assert (outcome.report.get("plan"), len(outcome.findings("nodes-not-judged"))) == (None, 1)


def test_a_wider_pool_keeps_its_min_values_and_the_types_that_the_table_lacks(trimtab, saved):
    pool = a_pool(requirements={TYPE: ["c6i.xlarge", "c99.large"]})
    pool["spec"]["template"]["spec"]["requirements"][1]["minValues"] = 2
    path = saved(pool, a_machine("a", "c6i.xlarge"), *an_app("web", ["a"], "200m", "6Gi"))
    _, families, types = trimtab("nodes", "-f", path).report["pools"][0]["requirements"]
    assert (families["values"], types["key"], types["minValues"]) == (["c6i", "c99", "r6i"], TYPE, 2)


def test_csv_holds_the_repack_or_else_the_verdicts_or_else_the_checklist(trimtab, saved):
    def last_column(*options):
        header, _first, *_ = trimtab("nodes", *options, output="csv").out.splitlines()
        return header.split(",")[-1]

    assert (last_column("--demo", "--repack"), last_column("--demo")) == ("pods", "reasons")
    assert last_column("-f", saved(a_deployment("web"))) == "result"
