"""The Prometheus HTTP API. An answer is whole, or it is an error."""

from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

import msgspec
import numpy as np
from msgspec import Raw

from trimtab.model.errors import SourceError
from trimtab.model.reduction import Track
from trimtab.model.usage import Window
from trimtab.sources.http import Parameters, Server, TooLargeError, TooSlowError

T = TypeVar("T")

LARGEST_ANSWER = 128 * 2**20
MOST_STEPS = 11_000
_NUMBERS = msgspec.json.Decoder(list[float])
_ASKS_FOR_LESS = ("too many samples", "limit", "exceed", "maxsamples", "too large")
_TIMED_OUT = ("timeout", "timed out", "deadline")


class Labels(msgspec.Struct, frozen=True, gc=False):
    """The labels we read, of every metric."""

    metric: str = msgspec.field(name="__name__", default="")
    namespace: str = ""
    pod: str = ""
    container: str = ""
    id: str = ""
    node: str = ""
    instance: str = ""
    job: str = ""
    cpu: str = ""
    resource: str = ""
    owner_kind: str = ""
    owner_name: str = ""
    owner_is_controller: str = ""
    replicaset: str = ""
    job_name: str = ""
    exported_namespace: str = ""
    exported_pod: str = ""
    exported_container: str = ""

    @property
    def container_id(self) -> tuple[str, str, str]:
        return self.namespace, self.pod, self.container


class Series(NamedTuple):
    labels: Labels
    track: Track


class _Result(msgspec.Struct, gc=False):
    metric: Labels
    values: Raw = Raw()
    value: Raw = Raw()


class _Results(msgspec.Struct):
    result: list[_Result] | None = None


class _Answer(msgspec.Struct, Generic[T], rename="camel"):
    status: str
    data: T | None = None
    error: str = ""
    error_type: str = ""
    warnings: list[str] | None = None
    is_partial: bool = False


class Prometheus:
    def __init__(self, server: Server) -> None:
        self.server = server

    def label_names(self, match: str, window: Window) -> list[str]:
        return self._get("labels", [("match[]", match), *_span(window)], _Answer[list[str]]) or []

    def label_values(self, label: str, match: str, window: Window) -> list[str]:
        return self._get(f"label/{label}/values", [("match[]", match), *_span(window)], _Answer[list[str]]) or []

    def series(self, matches: Sequence[str], window: Window) -> list[Labels]:
        """Reads only the index, so it costs the server next to nothing."""
        parameters = [*(("match[]", match) for match in matches), *_span(window)]
        return self._get("series", parameters, _Answer[list[Labels]]) or []

    def all_labels(self, matches: Sequence[str], window: Window) -> list[dict[str, str]]:
        parameters = [*(("match[]", match) for match in matches), *_span(window)]
        return self._get("series", parameters, _Answer[list[dict[str, str]]]) or []

    def stepped(self, query: str, start: int, end: int, step: int) -> list[Series]:
        """Evaluates at the end of each whole step from `start`. Slot 0 is the first of them."""
        last = start + (end - start) // step * step
        if last <= start:
            return []
        parameters: Parameters = [("query", query), ("start", start + step), ("end", last), ("step", step)]
        return self._query("query_range", parameters, start + step, step)

    def instant(self, query: str, at: int, slot: int = 0) -> list[Series]:
        answer = self._query("query", [("query", query), ("time", at)], at, 1)
        return [Series(labels, Track(slot, track.values)) for labels, track in answer]

    def _query(self, endpoint: str, parameters: Parameters, origin: int, step: int) -> list[Series]:
        # The server should give up when we do, and not keep working for nobody.
        data = self._get(endpoint, [*parameters, ("timeout", f"{self.server.timeout:.3f}")], _Answer[_Results])
        try:
            tracks = [
                (each.metric, _track(each.values or each.value, origin, step)) for each in (data and data.result) or ()
            ]
        except ValueError:
            raise SourceError(f"{self.server.name} sent samples that cannot be read") from None
        return [Series(labels, track) for labels, track in tracks if track]

    def _get(self, endpoint: str, parameters: Parameters, shape: type[_Answer[T]]) -> T | None:
        name = self.server.name
        status, body = self.server.get(f"/api/v1/{endpoint}", parameters, limit=LARGEST_ANSWER)
        if status == 422 and endpoint.startswith("label"):  # "not found", for a moment, while the head is compacted.
            self.server.abandoned.wait(0.5)
            status, body = self.server.get(f"/api/v1/{endpoint}", parameters, limit=LARGEST_ANSWER)
        try:
            answer = msgspec.json.decode(body, type=shape)
        except msgspec.DecodeError:
            answer = None
        if answer is None or status != 200 or answer.status != "success":
            raise self._refusal(status, f"{answer.error_type} {answer.error}".strip()[:300] if answer else "")
        # Releases 2.48 to 2.52 put remarks on the query itself among the warnings.
        warnings = [warning for warning in answer.warnings or () if not warning.startswith("PromQL info")]
        if warnings or answer.is_partial:
            cause = f" ({warnings[0][:300]})" if warnings else ""
            raise SourceError(f"{name} gave a partial answer{cause}; sizes from it could be too small")
        return answer.data

    def _refusal(self, status: int, reason: str) -> SourceError:
        said = f"{self.server.name} answered {status}"
        if status in (401, 403):
            if self.server.prefix:
                return SourceError(f"{said}: grant `get` on services/proxy there, or give --prometheus URL")
            return SourceError(f"{said}: check --prometheus-token-file, --prometheus-user or --prometheus-header")
        if status == 504 or any(words in reason.lower() for words in _TIMED_OUT):
            return TooSlowError(f"{said}: {reason or 'it timed out'}")
        if status in (413, 422) or (status == 400 and any(words in reason.lower() for words in _ASKS_FOR_LESS)):
            return TooLargeError(f"{said}: {reason}")
        if 300 <= status < 400:
            return SourceError(f"{said}, a redirect, which is not followed; give the final URL, or log in by a header")
        return SourceError(f"{said}: {reason or 'that is not a Prometheus API answer'}")


def _span(window: Window) -> Parameters:
    return [("start", window.start), ("end", window.end)]


def _track(samples: Raw, origin: int, step: int) -> Track | None:
    """Reads `[[time,"value"],...]` as one flat list of numbers: several times faster than a tuple for each sample."""
    text = bytes(samples).translate(None, b'[]"')
    if b"N" in text or b"I" in text:
        text = text.replace(b"NaN", b"-1").replace(b"+Inf", b"-1").replace(b"-Inf", b"-1")
    numbers = _NUMBERS.decode(b"[%b]" % text)
    pairs = np.fromiter(numbers, np.float64, len(numbers)).reshape(-1, 2)
    if len(pairs) and pairs[:, 1].min() < 0:
        pairs = pairs[pairs[:, 1] >= 0]
    if not len(pairs):
        return None
    slots = np.rint((pairs[:, 0] - origin) / step).astype(np.int64)
    if slots[0] < 0 or slots[-1] > MOST_STEPS:
        raise ValueError("outside the range that was asked for")
    return Track.of(slots, pairs[:, 1].copy())
