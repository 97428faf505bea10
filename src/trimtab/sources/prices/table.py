"""Reads the table of list prices that fits a cluster. One that `prices update` saved comes before the built-in one."""

import csv
import os
import re
from collections import Counter
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import msgspec
import platformdirs

from trimtab.model.cluster import Cluster
from trimtab.model.errors import InputError
from trimtab.model.machines import INSTANCE_TYPE, ZONE, Node, NodePool
from trimtab.pricing.catalog import AWS, AZURE, GCP, Catalog, InstanceType
from trimtab.pricing.labels import REGION, label
from trimtab.sources.files import read_bytes, written_atomically

DIRECTORY_VARIABLE = "TRIMTAB_PRICES_DIR"
DEFAULT_REGIONS = {AWS: "us-east-1", GCP: "us-central1", AZURE: "eastus"}
_DATES = {AWS: "2026-07-20", GCP: "2026-07-30", AZURE: "2026-06-18"}
_REGION_NAME = re.compile(r"[a-z][a-z0-9-]{1,40}")


class Refreshed(msgspec.Struct, rename="camel"):
    date: Annotated[str, msgspec.Meta(pattern=r"^\d{4}-\d\d-\d\d$")]
    on_demand: dict[str, Annotated[float, msgspec.Meta(gt=0)]]
    spot: dict[str, Annotated[float, msgspec.Meta(gt=0)]]


def cloud_and_region(cluster: Cluster) -> tuple[str, str | None]:
    nodes = [node.metadata.labels for node in cluster.all(Node)]
    claims = [pool.spec.template.spec for pool in cluster.all(NodePool)]
    hints = [label(each, INSTANCE_TYPE) or "" for each in nodes] + [
        each.node_class_ref.group + each.node_class_ref.kind for each in claims
    ]
    cloud = _commonest(
        AZURE
        if re.search(r"^Standard_|azure|AKS", hint)
        else GCP
        if re.search(r"^\w+-[a-z]+(-|$)|gcp|GCE", hint)
        else AWS
        for hint in hints
        if hint
    )
    zones = [label(each, ZONE) or "" for each in nodes] + [
        zone for claim in claims for each in claim.requirements if each.key == ZONE for zone in each.values
    ]
    region = _commonest(label(each, REGION) for each in nodes) or _commonest(
        re.sub(r"-?[a-z]$|-\d$", "", zone) for zone in zones
    )
    return cloud or AWS, region


def _commonest(values: Iterable[str | None]) -> str | None:
    return next((value for value, _ in Counter(filter(None, values)).most_common(1)), None)


def built_in_catalog(cloud: str, region: str | None) -> Catalog:
    rows = csv.DictReader((files(__package__) / "data" / f"{cloud}.csv").read_text("utf-8").splitlines())
    region = (
        region
        if region and _REGION_NAME.fullmatch(region) and region in list(rows.fieldnames or ())[10:]
        else DEFAULT_REGIONS[cloud]
    )
    types = {}
    for row in rows:
        on_demand, _, spot = row[region].partition("/")
        types[row["name"]] = InstanceType(
            cloud,
            row["name"],
            int(row["vcpu"]),
            int(row["memory_mib"]),
            row["arch"],
            row["family"],
            int(row["gpus"]),
            row["gpu_maker"],
            row["gpu_name"],
            int(row["pods"]),
            dict(fact.split("=") for fact in row["facts"].split()),
            float(on_demand) if on_demand else None,
            float(spot) if spot else None,
        )
    return Catalog(cloud, region, _DATES[cloud], types)


def load_catalog(cloud: str, region: str | None) -> Catalog:
    catalog = built_in_catalog(cloud, region)
    region = region or catalog.region
    if not _REGION_NAME.fullmatch(region) or not (path := _refreshed_path(cloud, region)).is_file():
        return catalog
    try:
        saved = msgspec.json.decode(read_bytes(str(path)), type=Refreshed)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise InputError(f"{path}: damaged; delete it, or run `trimtab prices update` again") from None
    if saved.date < catalog.date and region == catalog.region:
        return catalog

    # A refresh cannot price every one of Google's types, so its silence does not mean that one is withdrawn.
    keeps_others = cloud == GCP and region == catalog.region

    def repriced(kind: InstanceType) -> InstanceType:
        price = saved.on_demand.get(kind.name)
        if price is None and keeps_others:
            return kind
        estimate = (
            price * kind.spot / kind.on_demand if cloud == AWS and price and kind.spot and kind.on_demand else None
        )
        return kind._replace(on_demand=price, spot=saved.spot.get(kind.name, estimate))

    caveat = f"types that the refresh lacks, such as those with GPUs, are of {catalog.date}" if keeps_others else ""
    return Catalog(cloud, region, saved.date, {name: repriced(kind) for name, kind in catalog.types.items()}, caveat)


def save_refreshed(cloud: str, region: str, prices: Refreshed) -> Path:
    path = _refreshed_path(cloud, region)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with written_atomically(path) as file:
            file.write(msgspec.json.encode(prices))
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}; see {DIRECTORY_VARIABLE}") from None
    return path


def check_region(region: str) -> None:
    if not _REGION_NAME.fullmatch(region):
        raise InputError(f'"{region}" is not a region\'s name, such as eu-west-1, europe-west4 or westeurope')


def _refreshed_path(cloud: str, region: str) -> Path:
    return Path(
        os.environ.get(DIRECTORY_VARIABLE) or Path(platformdirs.user_data_dir("trimtab"), "prices"),
        f"{cloud}-{region}.json",
    )
