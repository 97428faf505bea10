"""The demo's applications: what each asks for, and what it really uses."""

from typing import NamedTuple

from trimtab.model.clock import DAY, HOUR, parse_time
from trimtab.model.usage import Window

_MONDAY_MORNING = parse_time("2026-03-02T09:00:00Z")
WINDOW = Window(_MONDAY_MORNING - 14 * DAY, _MONDAY_MORNING)


class Part(NamedTuple):
    """A container. CPU is in millicores and memory in mebibytes."""

    name: str
    cpu: int
    memory: int
    cpu_used: float
    memory_used: float
    cpu_limit: int | None = None
    memory_limit: int | None = None
    is_sidecar: bool = False
    java_options: str = ""


class App(NamedTuple):
    namespace: str
    name: str
    replicas: int
    parts: tuple[Part, ...]
    kind: str = "Deployment"
    age: int = 90 * DAY

    def pod_name(self, index: int) -> str:
        letters = "bcdfghjklmnpqrstvwxz"
        suffix = "x7k" + letters[index // 20 % 20] + letters[index % 20]
        stem = {"Deployment": f"{self.name}-{REVISION}", "CronJob": f"{self.name}-{29_500_000 + index}"}.get(
            self.kind, self.name
        )
        return f"{self.name}-{index}" if self.kind == "StatefulSet" else f"{stem}-{suffix}"


REVISION = "6d4f9c7b85"
NODES = 9
_PROXY = Part("proxy", 50, 128, 6, 46, memory_limit=256, is_sidecar=True)

APPS = (
    App("prod", "api", 4, (Part("api", 500, 2048, 95, 820, memory_limit=2048), _PROXY)),
    App("prod", "api-gateway", 3, (Part("gateway", 100, 512, 135, 210, memory_limit=512),)),
    App("prod", "web", 4, (Part("web", 250, 1024, 40, 380, memory_limit=1024),)),
    App("prod", "checkout", 2, (Part("checkout", 250, 768, 45, 672, memory_limit=768), _PROXY)),
    App("prod", "search", 2, (Part("search", 500, 3072, 70, 1500, memory_limit=3072, java_options="-Xmx2g"),)),
    App("prod", "thumbnails", 2, (Part("thumbnails", 100, 512, 100, 260, cpu_limit=150, memory_limit=512),)),
    App("prod", "worker", 4, (Part("worker", 250, 1536, 30, 560, memory_limit=2048),)),
    App("prod", "postgres", 2, (Part("postgres", 500, 3072, 85, 2250, 500, 3072),), "StatefulSet"),
    App("prod", "cart", 3, (Part("cart", 100, 768, 15, 240, memory_limit=768),)),
    App("prod", "recommender", 1, (Part("recommender", 250, 1536, 35, 700, memory_limit=1536),), age=5 * HOUR),
    App("prod", "nightly-report", 1, (Part("report", 1000, 2048, 380, 720, memory_limit=2048),), "CronJob"),
    App("staging", "api", 2, (Part("api", 50, 2048, 12, 520, memory_limit=2048),)),
    App("staging", "web", 2, (Part("web", 25, 1024, 6, 240, memory_limit=1024),)),
    App("staging", "search", 1, (Part("search", 100, 2048, 14, 900, memory_limit=2048, java_options="-Xmx1g"),)),
    App("staging", "worker", 2, (Part("worker", 50, 1536, 8, 350, memory_limit=1536),)),
    App("staging", "checkout", 1, (Part("checkout", 50, 1024, 7, 330, memory_limit=1024),)),
    App("kube-system", "log-agent", NODES, (Part("agent", 50, 128, 12, 88, memory_limit=256),), "DaemonSet"),
)
