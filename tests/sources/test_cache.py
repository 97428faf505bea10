import shutil

import pytest

from tests.builders import NOW, a_deployment
from tests.lab.prometheus import prometheus
from tests.lab.relay import relay
from tests.lab.scrapes import cadvisor, scrapes
from trimtab.model.clock import DAY, HOUR
from trimtab.model.quantity import MI


@pytest.fixture
def front(shop):
    with relay(shop) as server:
        yield server


def hours_fetched(front):
    spans = [request.seconds + 300 for request in front.requests if request.query.startswith("rate(")]
    front.requests.clear()
    return sum(spans) / HOUR


def cache_files(tmp_path):
    return sorted(path for path in (tmp_path / "cache").rglob("*") if path.is_file())


def test_a_second_scan_fetches_only_the_last_hour_and_what_is_new(scan, front):
    scan(url=front.url, at=NOW - 31 * HOUR)
    assert hours_fetched(front) == 14 * 24
    later = scan(url=front.url)
    assert hours_fetched(front) == 32
    again = scan(url=front.url)
    assert hours_fetched(front) == 1
    assert later.report == again.report == scan("--no-cache", url=front.url).report
    assert hours_fetched(front) == 14 * 24


def test_a_longer_or_earlier_window_gives_what_a_fresh_scan_gives(scan):
    scan("--history", "30h")
    for flags, at in ((("--history", "4d"), NOW), ((), NOW - 20 * HOUR + 500), ((), NOW + 700)):
        assert scan(*flags, at=at).report == scan(*flags, "--no-cache", at=at).report


@pytest.mark.parametrize("damage", ["flip", "cut", "empty", "swap"])
def test_a_damaged_cache_is_fetched_again(scan, tmp_path, damage):
    expected = scan().report
    paths = cache_files(tmp_path)
    contents = [path.read_bytes() for path in paths]
    for path, data, other in zip(paths, contents, contents[1:] + contents[:1], strict=True):
        path.write_bytes(
            {"flip": data[:-9] + b"\x7f" + data[-8:], "cut": data[:-50], "empty": b"", "swap": other}[damage]
        )
    assert scan().report == expected


def test_another_prometheus_at_the_same_address_is_noticed(scan, front):
    assert scan("-n", "bare", url=front.url).container("api")["usage"]["cpuMillis"]["p50"] == 100
    with prometheus(cadvisor("bare", "api-6d4f9c7b85-x7k2p", "app", scrapes(NOW - 2 * DAY, NOW), 3, 50 * MI)) as other:
        front.upstream = other
        assert scan("-n", "bare", url=front.url).container("api")["usage"]["cpuMillis"]["p50"] == 3000


def test_tenants_do_not_share_history(scan, front):
    for tenant in "ab":
        scan("--prometheus-header", f"X-Scope-OrgID: {tenant}", url=front.url)
        assert hours_fetched(front) == 14 * 24


def test_history_cached_for_fewer_workloads_is_not_passed_off_as_whole(trimtab, scan, saved, shop):
    trimtab("scan", "-f", saved(a_deployment("api", namespace="bare")), "--prometheus", shop.url, "--at", NOW)
    assert scan("-n", "bare").container("api-gateway")["usage"]["hours"] == 72


def test_a_peak_outlives_the_window_and_still_holds_the_limit_up(scan):
    scan()
    for _ in range(2):
        api = scan("-n", "shop", "--history", "26h").container("api")
        assert api["usage"]["memoryBytes"]["peak"] == 100 * MI
        assert api["target"]["limits"]["memoryBytes"] > 700 * MI


def test_the_cache_is_private_and_one_that_others_can_write_is_not_used(scan, front, tmp_path):
    scan(url=front.url)
    assert {path.stat().st_mode & 0o777 for path in cache_files(tmp_path)} == {0o600}
    front.requests.clear()
    (tmp_path / "cache" / "history").chmod(0o777)
    assert scan(url=front.url).findings("cache-unusable")
    assert hours_fetched(front) == 14 * 24
    shutil.rmtree(tmp_path / "cache")
    scan("--no-cache")
    assert not (tmp_path / "cache").exists()


def test_the_twin_of_an_ha_pair_keeps_the_cache(scan, front):
    times = scrapes(NOW - 3 * DAY, NOW, offset=37)
    pods = (("api", 101), ("api-gateway", 2990), ("api-gone", 4000))
    scan("-n", "bare", url=front.url)
    front.requests.clear()
    with prometheus(
        [
            each
            for name, used in pods
            for each in cadvisor("bare", f"{name}-6d4f9c7b85-x7k2p", "app", times, 1, used * MI)
        ]
    ) as twin:
        front.upstream = twin
        scan("-n", "bare", url=front.url)
    assert hours_fetched(front) == 1


def test_days_that_were_empty_are_fetched_once_the_source_has_them(scan, front):
    pods = (("api", 100), ("api-gateway", 3000), ("api-gone", 4000))
    times = scrapes(NOW - 8 * DAY, NOW)
    scan("-n", "bare", url=front.url)
    with prometheus(
        [
            each
            for name, used in pods
            for each in cadvisor("bare", f"{name}-6d4f9c7b85-x7k2p", "app", times, 1, used * MI)
        ]
    ) as longer:
        front.upstream = longer
        assert scan("-n", "bare", url=front.url).container("api")["usage"]["hours"] == 8 * 24
