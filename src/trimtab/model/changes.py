"""A field to set. Analyses work changes out once; whatever applies them never works them out again."""

from trimtab.model.findings import Ref
from trimtab.model.record import Record


class Change(Record, frozen=True):
    object: Ref
    container: str | None
    """Where set, `field` is within that container of the object's pods."""
    field: tuple[str | int, ...]
    old: str | int | None
    new: str | int
    group: str
    """Changes of one group must land together or not at all."""
