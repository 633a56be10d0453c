"""A small kernel that uses every way of reading, working on and writing a pack. As a script, it saves its results."""

import sys

import numba
import numpy as np

from gt_race_env.kernels.jit import inline
from gt_race_env.kernels.lanes import WIDTH, anywhere, clamp, floor, sqrt, where, whole
from gt_race_env.kernels.maths import arctan, cross, dot, sine, total
from gt_race_env.kernels.packs import load, pack_of, store

ITEM = np.dtype(
    [
        *((name, "f8", (3,)) for name in ("a", "b", "crossed")),
        *((name, "f8", (4,)) for name in ("slip", "force")),
        ("single", "f4"),
        ("count", "i4"),
        ("long", "i8"),
        ("flag", "?"),
        *((name, "f8") for name in ("dotted", "chosen", "looked_up", "rare")),
    ],
    align=True,
)
TABLE = np.linspace(0, 1, 10) ** 2
COUNT = 21  # not a whole number of packs


def new_items():
    items, random = np.zeros(COUNT, ITEM), np.random.default_rng(0)
    for name in ("a", "b", "slip", "single"):
        items[name] = random.normal(0, 2, items[name].shape)
    items["count"], items["long"], items["flag"] = (random.integers(most, size=COUNT) for most in (9, 9, 2))
    return items


@inline
def work(item, table):
    a, b, force = load(item.a), load(item.b), sine(1.5 * arctan(abs(load(item.slip))))
    store(item.crossed, cross(a, b))
    store(item.force, force)
    item.dotted = dot(a, b) / sqrt(total(force))
    item.chosen = where(((a.x > b.x) | (item.count == 3)) & ~item.flag, floor(a.y), clamp(item.single, -1.0, 1.0))
    item.looked_up = table[whole(item.long + 0.5)]
    if anywhere(a.z > 2.0):
        item.rare = where(a.z > 2.0, b.z, 0.0)
    item.count = item.count + item.long


@numba.njit
def _work_in_packs(items, order, table):
    for first in range(0, len(order), WIDTH):
        work(pack_of(items, order, first), table)


@numba.njit
def _work_alone(items, table):
    for index in range(len(items)):
        work(items[index], table)


def in_packs(order):
    items = new_items()
    _work_in_packs(items, np.pad(order, (0, -len(order) % WIDTH), "edge"), TABLE)
    return items


def one_by_one():
    items = new_items()
    _work_alone(items, TABLE)
    return items


if __name__ == "__main__":
    np.savez(sys.argv[1], items=in_packs(np.arange(COUNT)), width=WIDTH)
