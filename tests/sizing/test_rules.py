"""One container's numbers."""

import numpy as np
import pytest

from tests.builders import (
    NOW,
    a_container,
    a_cron_job,
    a_custom_policy,
    a_deployment,
    a_running_pod,
    a_sidecar,
    resources,
)
from tests.usage import Usage, advice_of, applied, sizes_of
from trimtab.model.clock import DAY, HOUR, iso_time
from trimtab.model.quantity import GI, MI
from trimtab.model.sizes import Amount, Size


def web(cpu="2", memory="4Gi", cpu_limit=None, memory_limit="8Gi", kind="Deployment", **fields):
    return a_deployment("web", a_container("app", cpu, memory, cpu_limit, memory_limit, **fields), kind=kind)


def codes(sizes):
    return {finding.code for finding in sizes.findings}


def test_balanced_by_hand():
    """1000m + 90m; 1024Mi + 5% + 96Mi; 1024Mi + 30% + 384Mi; each rounded up."""
    assert advice_of(Usage().pod(1000, 1024), web()).target == Size(Amount(1100, 1216 * MI), Amount(None, 1728 * MI))


def test_percentile_takes_p95_and_p99_but_no_memory_limit_below_the_peak():
    cpu, memory = np.random.default_rng(0).permutation(np.linspace(0, 1000, 4032)), np.full(336, 100.0)
    memory[7] = 900
    assert advice_of(Usage().pod(cpu, memory), web(), policy="percentile").target == Size(
        Amount(950, 100 * MI), Amount(990, 928 * MI)
    )


def test_a_policy_sees_only_its_own_lookback_but_no_limit_forgets_a_peak():
    usage = Usage().pod(2000, 2000, range(200)).pod(100, 100, range(200, 336))
    target = advice_of(usage, web(), a_custom_policy(lookbackPeriod="2d")).target
    assert (target.requests, target.limits.memory_bytes > 2000 * MI) == (Amount(130, 136 * MI), True)


def test_a_recent_rise_counts_at_once():
    cpu = np.append(np.full(4032 - 60, 100), np.full(60, 1000))
    assert advice_of(Usage().pod(cpu, 100), web()).recommended.requests.cpu_millis == 1100


@pytest.mark.parametrize(("kind", "cpu"), [("Deployment", 115), ("StatefulSet", 3100)])
def test_a_stateful_set_is_sized_from_its_busiest_replica(kind, cpu):
    usage = Usage()
    for replica in range(10):
        usage.pod(3000 if replica == 0 else 100, 100, key=(kind, "web", "app"))
    assert advice_of(usage, web(kind=kind), policy="cost").target.requests.cpu_millis == cpu


@pytest.mark.parametrize(
    ("days", "opted_in", "limit"),
    [(14, False, 8 * GI), (34, False, 8 * GI), (35, False, 1728 * MI), (14, True, 1728 * MI)],
)
def test_a_memory_limit_is_lowered_only_on_35_days_unless_the_policy_opts_in(days, opted_in, limit):
    policy = a_custom_policy(memory={"minimumHistoryToLowerLimit": "7d" if opted_in else "35d"})
    sizes = sizes_of(Usage(days).pod(100, 1024), web(), policy)
    assert sizes.workloads[0].containers[0].recommended.limits.memory_bytes == limit
    assert ("limits-held-back" in codes(sizes)) == (limit == 8 * GI)


def test_no_limit_is_added_and_none_removed():
    assert advice_of(Usage().pod(100, 100), web(memory_limit=None)).recommended.limits == Amount()
    assert advice_of(Usage().pod(100, 100), web(cpu_limit="4")).recommended.limits.cpu_millis == 4000


def test_a_small_change_is_not_made():
    advice = advice_of(Usage().pod(1000, 1024), web("1050m", "1150Mi", None, "1700Mi"))
    assert (advice.recommended, advice.status) == (advice.current, "ok")
    step = a_custom_policy(cpu={"minimumStepForScaleUp": "100m"})
    assert advice_of(Usage().pod(100, 100), web("50m"), step).recommended.requests.cpu_millis == 50


@pytest.mark.parametrize(
    ("usage", "words"),
    [
        (Usage(), "No samples in the window"),
        (Usage().pod(100, 100, range(330, 336)), "Only 6 hours of data"),
        (
            Usage().pod(np.where(np.arange(4032) // 12 % 3, np.nan, 100), np.where(np.arange(336) % 3, np.nan, 100)),
            "covers 33%",
        ),
    ],
)
def test_thin_data_gives_no_number_and_says_why(usage, words):
    advice = advice_of(usage, web())
    assert (advice.basis, advice.target, advice.recommended) == ("none", None, None)
    assert words in advice.reason


def test_nights_at_zero_replicas_are_neither_missing_data_nor_zero_usage():
    usage = Usage()
    for day in range(14):
        usage.pod(500, 500, range(day * 24, day * 24 + 8))
    observed = advice_of(usage, web()).usage
    assert (observed.coverage, observed.cpu_millis.p50) == (1, 500)


def test_a_pod_older_than_the_data_shows_the_data_to_be_thin():
    pod = a_running_pod("web-0", ("Deployment", "web"), status={"startTime": iso_time(NOW - 30 * DAY)})
    assert "covers 14%" in advice_of(Usage().pod(100, 100, range(288, 336)), web(), pod).reason


def test_cpu_alone_sizes_cpu_alone():
    advice = advice_of(Usage().pod(1000, None), web())
    assert advice.recommended == Size(Amount(1100, 4 * GI), Amount(None, 8 * GI))
    assert "No number for memory" in advice.reason


def test_a_weekend_is_no_ground_for_a_cut():
    sizes = sizes_of(Usage(end=NOW - 9 * HOUR).pod(100, 100, range(296, 336)), web())
    assert (sizes.workloads[0].changes, "history-short" in codes(sizes)) == ([], True)


@pytest.mark.parametrize(
    "usage", [Usage().killed(512), Usage().pod(100, 200).killed(512)], ids=["no samples", "samples"]
)
def test_an_oom_kill_raises_once_from_the_limit_then_in_force_and_cuts_nothing(usage):
    manifests = [web("2", "256Mi", None, "512Mi")]
    (first,) = sizes_of(usage, *manifests).workloads
    assert (first.containers[0].status, first.containers[0].recommended) == (
        "oom-killed",
        Size(Amount(2000, 608 * MI), Amount(None, 960 * MI)),
    )
    (second,) = sizes_of(usage, *applied(manifests, first.changes)).workloads
    assert (second.changes, second.containers[0].status) == ([], "ok")


def test_a_kill_in_a_live_pods_status_counts_and_a_resize_does_not_ratchet_it():
    killed = {"name": "app", "lastState": {"terminated": {"reason": "OOMKilled", "finishedAt": iso_time(NOW - HOUR)}}}
    for limit in ("512Mi", "960Mi"):
        pod = a_running_pod(
            "web-0",
            ("Deployment", "web"),
            a_container(memory="1Mi", memory_limit=limit),
            status={"containerStatuses": [killed]},
        )
        pod["metadata"]["generation"] = 2
        assert advice_of(Usage(), web("2", "1Mi", None, "512Mi"), pod).recommended.limits.memory_bytes == 960 * MI


def test_a_policy_may_ignore_kills():
    advice = advice_of(Usage().pod(100, 200).killed(4096), web(), a_custom_policy(memory={"ignoreOomEvent": True}))
    assert advice.recommended.requests.memory_bytes == 256 * MI


def test_throttled_cpu_is_raised_once_from_the_limit_then_in_force_and_never_cut():
    usage, manifests = (
        Usage().pod(100, 100, throttled=0.5, size=(400, 500, None, None)),
        [web("400m", cpu_limit="500m")],
    )
    (first,) = sizes_of(usage, *manifests).workloads
    recommended = first.containers[0].recommended
    assert (first.containers[0].status, recommended.requests.cpu_millis, recommended.limits.cpu_millis) == (
        "throttled",
        400,
        750,
    )
    assert sizes_of(usage, *applied(manifests, first.changes)).workloads[0].changes == []


def test_a_guaranteed_pod_stays_guaranteed_with_cpu_from_its_peak():
    cpu = np.full(4032, 100)
    cpu[50] = 1000
    recommended = advice_of(Usage().pod(cpu, 100), web("4", "4Gi", "4", "4Gi")).recommended
    assert recommended.requests == recommended.limits == Amount(1300, 4 * GI)


def test_an_idle_workload_may_be_a_standby_and_is_not_cut():
    sizes = sizes_of(Usage().pod(2, 100), web())
    assert (sizes.workloads[0].changes, "possibly-standby" in codes(sizes)) == ([], True)


def test_a_native_sidecar_is_sized_like_any_container():
    usage = Usage().pod(500, 100).pod(40, 50, key=("Deployment", "web", "proxy"))
    sized = sizes_of(
        usage, a_deployment("web", a_container(), init=[a_sidecar(cpu="1"), a_container("setup")])
    ).workloads[0]
    assert {each.name: each.recommended and each.recommended.requests.cpu_millis for each in sized.containers} == {
        "app": 570,
        "proxy": 60,
        "setup": None,
    }


def test_pod_level_resources_are_left_alone():
    assert (
        sizes_of(Usage().pod(100, 100), a_deployment("web", a_container(cpu="1"), resources=resources("2", "1Gi")))
        .workloads[0]
        .changes
        == []
    )


def runs(peaks, cpu=800):
    usage = Usage()
    for day, peak in enumerate(peaks):
        usage.pod(cpu, peak, range(day * 24 + 3, day * 24 + 4), key=("CronJob", "report", "app"))
    return usage


REPORT = a_cron_job("report", a_container("app", "4", "8Gi"))


def test_a_cron_job_needs_several_runs_and_is_sized_from_their_peaks():
    assert "Only 2 runs observed" in advice_of(runs([500, 500]), REPORT).reason
    assert advice_of(runs([500, 2000, 500, 500]), REPORT).recommended.requests == Amount(890, 2048 * MI)


def test_runs_shorter_than_a_scrape_get_no_number():
    advice = advice_of(runs([500] * 9, cpu=None), REPORT)
    assert (advice.recommended, "shorter than two scrapes" in advice.reason) == (None, True)


def test_runs_shorter_than_the_average_get_no_cpu_cut():
    requests = advice_of(runs([500] * 9, cpu=[300] + [np.nan] * 11), REPORT).recommended.requests
    assert requests == Amount(4000, 608 * MI)


@pytest.mark.parametrize(
    ("variable", "value", "request_", "limit"),
    [
        ("JAVA_TOOL_OPTIONS", "-Xmx3g", 3072, 3840),
        ("JAVA_TOOL_OPTIONS", "-XX:MaxRAMPercentage=25", 2048, 8192),
        ("NODE_OPTIONS", "--max-old-space-size=2048", 2048, 2560),
        ("JAVA_TOOL_OPTIONS", "-Xms3g -XX:MaxRAMPercentage=25", 3072, 8192),
        ("GOMEMLIMIT", "2GiB", 256, 2304),
    ],
)
def test_no_cut_goes_below_what_the_runtime_may_use(variable, value, request_, limit):
    recommended = advice_of(Usage(40).pod(100, 200), web(env=[{"name": variable, "value": value}])).recommended
    assert (recommended.requests.memory_bytes, recommended.limits.memory_bytes) == (request_ * MI, limit * MI)


def test_a_heap_larger_than_its_limit_and_one_that_follows_it_are_pointed_out():
    assert "heap-exceeds-limit" in codes(sizes_of(Usage().pod(100, 200), web(args=["-Xmx8g"])))
    assert "heap-follows-limit" in codes(sizes_of(Usage().pod(100, 200), web(args=["-XX:MaxRAMPercentage=75"])))


PROBE = {"periodSeconds": 10, "failureThreshold": 6}


def test_a_cpu_limit_leaves_time_to_start_before_the_probe_gives_up():
    usage = Usage().pod(50, 100, range(100)).pod(np.append(350, np.full(236 * 12 - 1, 50)), 100, range(100, 336))
    sizes = sizes_of(usage, web("4", "1Gi", "4", "1Gi", startupProbe=PROBE))
    assert sizes.workloads[0].containers[0].recommended.limits.cpu_millis == 3000  # Twice 90 CPU seconds, in 60 s.
    assert "startup-burst" in codes(sizes)
    assert advice_of(usage, web(startupProbe=PROBE)).recommended.requests.cpu_millis == 75


def test_with_no_start_up_seen_a_probed_container_keeps_its_cpu_limit():
    assert (
        advice_of(Usage().pod(50, 100), web("4", "1Gi", "4", "1Gi", livenessProbe=PROBE)).recommended.limits.cpu_millis
        == 4000
    )


@pytest.mark.parametrize(("before", "after"), [(200, 1000), (1000, 200)])
def test_a_step_at_a_release_is_followed_up_at_once_and_down_only_slowly(before, after):
    usage = Usage().pod(before, before, range(334), revision="a").pod(after, after, range(334, 336), revision="b")
    sizes = sizes_of(usage, web())
    assert sizes.workloads[0].containers[0].recommended.requests == Amount(1100, 1152 * MI)
    assert "usage-step" in codes(sizes)


def test_a_release_in_the_busy_hour_is_no_step():
    day = 300 + 200 * np.sin(np.arange(4032) / 288 * 2 * np.pi + 1.8)
    usage = Usage().pod(day[:-24], 100, range(334), revision="a").pod(day[-24:], 100, range(334, 336), revision="b")
    assert "usage-step" not in codes(sizes_of(usage, web()))


def killed_pod(limit, at=NOW - HOUR):
    killed = {"name": "app", "lastState": {"terminated": {"reason": "OOMKilled", "finishedAt": iso_time(at)}}}
    container = a_container("app", "2", "256Mi", None, limit)
    return a_running_pod("web-0", ("Deployment", "web"), container, status={"containerStatuses": [killed]})


def test_a_raised_template_that_has_not_rolled_out_is_not_cut_back():
    assert sizes_of(Usage().pod(100, 200), web(), killed_pod("512Mi")).workloads[0].changes == []


def test_a_pod_larger_than_its_template_was_killed_at_its_own_limit_even_after_the_usage_ends():
    advice = advice_of(Usage().pod(100, 200), web("2", "256Mi", None, "256Mi"), killed_pod("2Gi", NOW + HOUR))
    assert (advice.status, advice.recommended.limits.memory_bytes > 2560 * MI) == ("oom-killed", True)


@pytest.mark.parametrize("is_high", [np.arange(336) % 24 == 3, np.arange(336) > 333], ids=["nightly", "just now"])
def test_no_memory_request_is_cut_below_a_daily_or_present_peak(is_high):
    assert (
        advice_of(Usage().pod(100, np.where(is_high, 3000, 300)), web()).recommended.requests.memory_bytes == 3072 * MI
    )


def test_a_guaranteed_cpu_limit_covers_a_peak_from_before_the_lookback():
    cpu = np.where(np.arange(40 * 288) // 288 == 20, 3000, 100)
    assert advice_of(Usage(40).pod(cpu, 100), web("4", "4Gi", "4", "4Gi")).recommended.limits.cpu_millis == 4000


def test_old_or_all_zero_data_is_no_ground_for_a_cut():
    assert sizes_of(Usage().pod(100, 100, range(48)), web()).workloads[0].changes == []
    assert advice_of(Usage().pod(100, 0), web()).recommended.requests.memory_bytes == 4 * GI
