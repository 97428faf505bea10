"""The stored form of usage, which the cache and snapshots share. Changing it needs a new snapshot version."""

import msgspec
import numpy as np

from trimtab.model.clock import DAY, HOUR
from trimtab.model.usage import SLOTS_PER_HOUR, STATISTICS, Block, DailyPeaks, Floats, Key, Kill, Run, Window

_FLOAT = np.dtype("<f4")


class StoredBlock(msgspec.Struct):
    window: Window
    keys: list[Key]
    runs: list[list[Run]]
    kills: list[list[Kill]]
    cpu: memoryview
    memory: memoryview
    throttling: memoryview

    @classmethod
    def of(cls, block: Block) -> "StoredBlock":
        def packed(values: Floats) -> memoryview:
            return np.ascontiguousarray(values, _FLOAT).reshape(-1).view(np.uint8).data

        runs, kills = [list(own) for own in block.runs], [list(own) for own in block.kills]
        arrays = map(packed, (block.cpu, block.memory, block.throttling))
        return cls(block.window, list(block.keys), runs, kills, *arrays)

    def opened(self) -> Block:
        """Raises ValueError where the parts do not fit together."""
        rows, hours = len(self.keys), self.window.hours
        if self.window.start % HOUR or not 0 < hours <= DAY // HOUR or not rows == len(self.runs) == len(self.kills):
            raise ValueError("inconsistent usage block")
        return Block(
            self.window,
            self.keys,
            np.frombuffer(self.cpu, _FLOAT).reshape(rows, STATISTICS, hours * SLOTS_PER_HOUR),
            np.frombuffer(self.memory, _FLOAT).reshape(rows, STATISTICS, hours),
            np.frombuffer(self.throttling, _FLOAT).reshape(rows, hours),
            self.runs,
            self.kills,
        )


class StoredPeaks(msgspec.Struct):
    peaks: list[tuple[Key, dict[int, float]]]

    @classmethod
    def of(cls, peaks: DailyPeaks) -> "StoredPeaks":
        return cls(sorted(peaks.items()))

    def opened(self) -> DailyPeaks:
        return dict(self.peaks)
