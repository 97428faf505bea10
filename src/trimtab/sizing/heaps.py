"""What a runtime's own memory settings allow. It may fill its heap at any time, whatever it has used so far."""

from typing import NamedTuple

from trimtab.model.quantity import MEMORY, MI, spell
from trimtab.model.settings import Heap

_BESIDE_THE_HEAP = 1.25, 128 * MI
_ABOVE_GO_LIMIT = 1.1


class HeapNeeds(NamedTuple):
    setting: str
    heap: int
    request: int
    limit: float
    """The least of each that a cut may leave."""


def heap_needs(heap: Heap, limit: int | None) -> HeapNeeds | None:
    if fixed := heap.jvm_max_bytes or heap.node_max_bytes:
        flag = "-Xmx" if heap.jvm_max_bytes else "--max-old-space-size"
        return HeapNeeds(f"{flag} of {spell(MEMORY, fixed)}", fixed, fixed, _with_room(fixed))
    if heap.jvm_max_percent and limit:  # A lower limit would shrink the heap with it.
        return HeapNeeds(
            f"heap of {heap.jvm_max_percent:g}% of the limit", 0, int(limit * heap.jvm_max_percent / 100), limit
        )
    if initial := heap.jvm_initial_bytes:
        return HeapNeeds(f"-Xms of {spell(MEMORY, initial)}", initial, initial, _with_room(initial))
    if soft := heap.go_limit_bytes:
        return HeapNeeds(f"GOMEMLIMIT of {spell(MEMORY, soft)}", 0, 0, soft * _ABOVE_GO_LIMIT)
    return None


def _with_room(heap: int) -> float:
    return max(heap * _BESIDE_THE_HEAP[0], heap + _BESIDE_THE_HEAP[1])
