"""Rounds up to numbers a person would write."""

import math

from trimtab.model.quantity import CPU, MI

_CPU_STEPS = ((20, 1), (100, 5), (300, 10), (1000, 25), (2000, 50), (10_000, 100), (math.inf, 500))
_MEBIBYTE_STEPS = ((32, 1), (128, 4), (256, 8), (512, 16), (1024, 32), (2048, 64), (8192, 128), (math.inf, 256))


def round_up(resource: str, amount: float) -> int:
    """Millicores or bytes. Above the smallest sizes it adds less than a tenth."""
    unit, steps = (1, _CPU_STEPS) if resource == CPU else (MI, _MEBIBYTE_STEPS)
    step = next(step for ceiling, step in steps if amount <= ceiling * unit) * unit
    # float32 makes 0.1 cores 100.000001m, which must not become 110m. Memory gets no such grace.
    return max(1, math.ceil(amount / step - (1e-4 if resource == CPU else 0))) * step
