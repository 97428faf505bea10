"""A made-up cluster with generated usage: production and staging in one pool of memory-bound c6i.xlarge nodes."""

from trimtab.model.cluster import Cluster
from trimtab.model.snapshot import Snapshot
from trimtab.model.usage import History
from trimtab.sources.decoding import encode
from trimtab.sources.demo.apps import WINDOW
from trimtab.sources.demo.objects import demo_manifests
from trimtab.sources.demo.usage import demo_usage
from trimtab.sources.manifest_file import read_objects


def demo_snapshot() -> Snapshot:
    found = read_objects(encode(demo_manifests()).decode(), "the demo")
    history = History("generated samples", WINDOW, demo_usage)
    return Snapshot("the demo cluster", Cluster([each.object for each in found]), WINDOW.end, history)
