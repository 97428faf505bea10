"""Times `trimtab scan` against real servers, and a peer on the same servers in the same run.

python -m benchmarks.scan --peer 'krr simple --kubeconfig {kubeconfig} -p {prometheus} -q -f json'
"""

import argparse
import json
import shlex
import tempfile

from benchmarks.fleet import fleet
from benchmarks.measure import TRIMTAB, measure, median


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--deployments", type=int, nargs="+", default=[200], help="the peer runs on the first only")
    parser.add_argument("--namespaces", type=int, default=10)
    parser.add_argument("--all-signals", action="store_true", help="add throttling, restart, OOM and size series")
    parser.add_argument("--peer", help="a command, in which {kubeconfig} and {prometheus} are filled in")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    first = None
    for deployments in options.deployments:
        with fleet(deployments, options.namespaces, options.all_signals, options.seed) as servers:
            results = compare(servers, None if first else options.peer, options.repeats)
        if first:
            print(", ".join(f"{name} {results[name].seconds / first[name].seconds:.1f}x the time" for name in results))
        first = first or results


def compare(servers, peer, repeats):
    places = {"kubeconfig": servers.plane.kubeconfig, "prometheus": servers.prometheus.url}
    scan = [TRIMTAB, "scan", "--kubeconfig", places["kubeconfig"], "--prometheus", places["prometheus"]]
    runs = {"peer": [], "cold": [], "cached": []}
    for _ in range(repeats):
        if peer:
            runs["peer"].append(measure(shlex.split(peer.format(**places)), servers.prometheus))
        with tempfile.TemporaryDirectory() as cache:
            for name in ("cold", "cached"):
                runs[name].append(measure(scan, servers.prometheus, {"TRIMTAB_CACHE_DIR": cache}))
    results = {name: median(measures) for name, measures in runs.items() if measures}
    print(f"{len(servers.peaks)} containers; median of {repeats}")
    for name, result in results.items():
        line = f"{name:7}{result.seconds:7.2f} s {result.mebibytes:5.0f} MiB, "
        line += f"Prometheus {result.prometheus_seconds:6.2f} CPU s in {result.requests:.0f} requests"
        if peer and name != "peer":
            faster = results["peer"].seconds / result.seconds
            lighter = results["peer"].prometheus_seconds / result.prometheus_seconds
            line += f": {faster:.1f}x faster, 1/{lighter:.1f} of the load"
        print(line)
    check(json.loads(measure([*scan, "--no-cache", "--history", "15d", "-o", "json"]).output), servers.peaks)
    return results


def check(report, peaks):
    """Speed counts only with the right answer."""
    containers = {
        (w["namespace"], w["name"], each["name"]): each for w in report["workloads"] for each in w["containers"]
    }
    wrong_peaks = sum(containers[key]["usage"]["memoryBytes"]["peak"] != peak for key, peak in peaks.items())
    sizes = [(containers[key][field], peak) for key, peak in peaks.items() for field in ("target", "recommended")]
    low_limits = sum(size["limits"]["memoryBytes"] < peak for size, peak in sizes)
    kills = sum(each["usage"]["oomKills"] for each in containers.values())
    print(
        f"{wrong_peaks} peaks differ from the raw samples; {low_limits} memory limits are below one; {kills} OOM kills"
    )


if __name__ == "__main__":
    main()
