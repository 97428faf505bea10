"""Rounds up to numbers a person would write."""

import math

from trimtab.model.quantity import CPU, MI

_CPU_STEPS = ((20, 1), (200, 5), (1000, 10), (2000, 25), (10_000, 50), (math.inf, 100))
_MEBIBYTE_STEPS = ((64, 2), (128, 4), (256, 8), (512, 16), (1024, 32), (2048, 64), (8192, 128), (math.inf, 256))


def round_up(resource: str, amount: float) -> int:
    """Millicores or bytes."""
    unit, steps = (1, _CPU_STEPS) if resource == CPU else (MI, _MEBIBYTE_STEPS)
    for ceiling, step in steps:
        if amount <= ceiling * unit:
            # float32 makes 0.1 cores 100.000001m, which must not become 105m. Memory gets no such grace.
            return max(1, math.ceil(amount / (step * unit) - (1e-4 if resource == CPU else 0))) * int(step) * unit
    raise ValueError(f"cannot round {amount}")
