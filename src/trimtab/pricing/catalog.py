"""One cloud's instance types, with one region's list prices."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

AWS, GCP, AZURE = "aws", "gcp", "azure"


class InstanceType(NamedTuple):
    cloud: str
    name: str
    vcpu: int
    memory_mib: int
    arch: str
    family: str
    gpus: int
    gpu_maker: str
    gpu_name: str
    pods: int
    facts: Mapping[str, str]
    on_demand: float | None
    spot: float | None

    @property
    def is_burstable(self) -> bool:
        return {AWS: self.facts.get("category") == "t", AZURE: self.family == "B"}.get(
            self.cloud, "shared-core" in self.facts
        )

    @property
    def line(self) -> str | None:
        """Shared by the general-purpose, compute and memory types of one generation and processor."""
        if self.gpus or self.is_burstable:
            return None
        pattern = {
            AWS: r"[cmr](\d[\w-]*)\.(?!metal).*",
            GCP: r"(\w+)-(?:standard|highmem|highcpu)-\d+",
            AZURE: r"Standard_[DEF]\d+([a-km-z]*)l?([a-z]*_v\d+)",
        }[self.cloud]
        match = re.fullmatch(pattern, self.name)
        return "".join(match.groups()) if match else None


@dataclass(frozen=True)
class Catalog:
    cloud: str
    region: str
    """The one whose prices these are, which may stand in for the cluster's."""
    date: str
    types: Mapping[str, InstanceType]
    caveat: str = ""
