import csv

import pytest

from tests.fleets import aws
from trimtab.model.quantity import CPU, MEMORY, MI, PODS
from trimtab.pricing.allocatable import DISK, allocatable
from trimtab.sources.prices.table import built_in_catalog


def estimated(name, max_pods=None):
    amounts = allocatable(aws().types[name], max_pods)
    return amounts[CPU], amounts[MEMORY] / MI, amounts[PODS], amounts[DISK] / MI


def test_aws_equals_what_karpenter_publishes_for_every_type_in_the_table(public_data):
    """Eight more types are published, which the table lacks."""
    columns = [f"karpenter_alloc_{name}" for name in ("cpu_milli", "memory_mib", "pods", "ephemeral_mib")]
    rows = csv.DictReader((public_data / "prices" / "aws_specs.csv").read_text().splitlines())
    published = {row["name"]: tuple(int(row[each]) for each in columns) for row in rows if row[columns[0]]}
    assert len(aws().types) == 1355
    assert [name for name in aws().types if estimated(name) != published[name]] == []


@pytest.mark.parametrize(
    ("name", "expected"),
    [("c6i.xlarge", (3920, 6584, 58)), ("r6i.large", (1930, 14481, 29)), ("m7g.large", (1930, 6844, 29))],
)
def test_aws_follows_karpenters_estimate(name, expected):
    assert estimated(name)[:3] == expected


def test_max_pods_leaves_the_memory_reserved_on_aws_as_it_is():
    assert estimated("c6i.xlarge", 110)[:3] == (3920, 6584, 110)


@pytest.mark.parametrize("cloud", ["aws", "gcp", "azure"])
def test_every_type_offers_less_than_its_size_and_none_is_free(cloud):
    for kind in built_in_catalog(cloud, None).types.values():
        amounts = allocatable(kind)
        assert 0 < amounts[CPU] < kind.vcpu * 1000, kind.name
        assert 0 < amounts[MEMORY] < kind.memory_mib * MI, kind.name
        assert 0 not in (kind.on_demand, kind.spot), kind.name
