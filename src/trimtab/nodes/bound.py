"""A lower bound on the cost of any fleet, from a linear programme in which pods and nodes may be divided.

The programme is solved on groups of similar pods and on the types that no other beats. The bound is then worked out
from its dual prices for every pod and type, so it holds whatever the solver's tolerances or the grouping were.
"""

from typing import NamedTuple

import highspy
import numpy as np
from numpy.typing import NDArray

from trimtab.scheduling.hosts import Mask

Matrix = NDArray[np.float64]
Indexes = NDArray[np.intp]

_RATIO_BUCKETS_PER_DOUBLING = 3


class Relaxation(NamedTuple):
    bound: float
    types: Indexes
    """Those that no other beats. The arrays below follow this order."""
    nodes: Matrix
    unit_prices: Matrix
    """As [type, axis]."""
    allowed: Mask
    """As [shape, type]."""
    shares: Matrix
    """As [shape, type]: how the programme divides each shape's pods."""


def relax(
    needs: Matrix,
    counts: Matrix,
    groups: Indexes,
    permits: Mask,
    room: Matrix,
    prices: Matrix,
    free: Matrix | None = None,
) -> Relaxation:
    """`permits` is [group, type], and `groups` gives each shape's. `free` is room that is already paid for."""
    types = _unbeaten(needs, permits, room, prices)
    allowed = permits[:, types][groups] & (needs[:, None, :] <= room[types][None, :, :]).all(axis=2)
    scale = np.maximum(needs.max(axis=0), 1)
    needs, room, prices = needs / scale, np.maximum(room[types], 0) / scale, prices[types]
    if free is not None:
        allowed, room, prices = np.c_[allowed, np.ones(len(needs), bool)], np.r_[room, [free / scale]], np.r_[prices, 0]
    is_placeable = allowed.any(axis=1)
    counts = counts * is_placeable
    ratios = np.round(
        _RATIO_BUCKETS_PER_DOUBLING
        * np.log2((needs[:, 1:] + 1e-6) / (needs[:, :1] + 1e-6))
        * [1, *[1 / 6] * (needs.shape[1] - 2)]
    )
    _, firsts, bucket = np.unique(
        np.c_[np.packbits(allowed, axis=1), ratios], axis=0, return_index=True, return_inverse=True
    )
    totals = np.zeros((len(firsts), needs.shape[1]))
    np.add.at(totals, bucket, needs * counts[:, None])
    nodes, shares, duals = _solve(totals, allowed[firsts], room, prices, has_free=free is not None)
    paid = slice(len(types))
    # Scaled so that no type's room is worth more than its price, the duals prove the bound.
    duals[paid] /= np.maximum((duals[paid] * room[paid]).sum(axis=1) / prices[paid], 1)[:, None]
    values = np.where(allowed, needs @ duals.T, np.inf).min(axis=1, initial=np.inf)
    bound = float(values[is_placeable] @ counts[is_placeable] - (duals[len(types) :] * room[len(types) :]).sum())
    return Relaxation(max(bound, 0), types, nodes[paid], duals[paid] / scale, allowed[:, paid], shares[bucket, paid])


def _unbeaten(needs: Matrix, permits: Mask, room: Matrix, prices: Matrix) -> Indexes:
    """A type is beaten by one that takes every pod it takes and gives as much of each resource for the money."""
    axes = needs.any(axis=0)
    merits = np.c_[
        np.maximum(room[:, axes], 0) / prices[:, None], np.minimum(room, needs.max(axis=0))[:, axes], permits.T
    ]
    left, kept = np.lexsort((prices, -merits[:, 2 * axes.sum() :].sum(axis=1), -merits[:, 0])), []
    left = left[permits[:, left].any(axis=0)]
    while len(left):
        kept.append(left[0])
        left = left[(merits[left] > merits[left[0]]).any(axis=1)]
    return np.array(kept, np.intp)


def _solve(
    totals: Matrix, allowed: Mask, room: Matrix, prices: Matrix, has_free: bool
) -> tuple[Matrix, Matrix, Matrix]:
    """Columns: each type's node count, then each allowed share of a bucket. Rows: buckets, then types' resources."""
    buckets, (types, axes) = len(totals), room.shape
    bucket, kind = np.nonzero(allowed)
    resource_rows = buckets + np.arange(types * axes).reshape(types, axes)
    programme = highspy.HighsLp()
    programme.num_col_, programme.num_row_ = types + len(bucket), buckets + types * axes
    programme.col_cost_ = np.r_[prices, np.zeros(len(bucket))]
    programme.col_lower_ = np.zeros(programme.num_col_)
    programme.col_upper_ = np.r_[np.full(types - has_free, np.inf), [1] * has_free, np.full(len(bucket), np.inf)]
    programme.row_lower_ = np.r_[allowed.any(axis=1), np.full(types * axes, -np.inf)]
    programme.row_upper_ = np.r_[allowed.any(axis=1), np.zeros(types * axes)]
    programme.a_matrix_.start_ = np.r_[np.arange(types) * axes, types * axes + np.arange(len(bucket) + 1) * (axes + 1)]
    programme.a_matrix_.index_ = np.r_[resource_rows.ravel(), np.c_[bucket, resource_rows[kind]].ravel()]
    programme.a_matrix_.value_ = np.r_[-room.ravel(), np.c_[np.ones(len(bucket)), totals[bucket]].ravel()]
    solver = highspy.Highs()
    solver.setOptionValue("output_flag", False)
    solver.setOptionValue("threads", 1)
    solver.passModel(programme)
    solver.run()
    solution = solver.getSolution()
    columns, shares = np.array(solution.col_value), np.zeros((buckets, types))
    shares[bucket, kind] = np.maximum(columns[types:], 0)
    return columns[:types], shares, np.maximum(-np.array(solution.row_dual)[buckets:], 0).reshape(types, axes)
