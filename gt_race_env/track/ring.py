"""Arithmetic on values sampled at equal steps round a closed lap."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solveh_banded

type Floats = NDArray[np.float64]
type Plan = NDArray[np.complex128]  # points or directions seen from above, as x + iy

FEWEST_SAMPLES = 16


def ahead(values: np.ndarray, steps: int = 1) -> np.ndarray:
    """Each sample's value `steps` further round the lap."""
    split = steps % len(values)
    return np.concatenate([values[split:], values[:split]])


def distances(steps: Floats) -> Floats:
    """The distance to each sample from the first, and then the whole lap's."""
    return np.concatenate([[0.0], np.cumsum(steps)])


def even_indices(along: Floats, spacing: float) -> Floats:
    """The fractional indices of places about `spacing` apart, given the samples' `distances`."""
    targets = np.linspace(0.0, along[-1], max(round(along[-1] / spacing), FEWEST_SAMPLES), endpoint=False)
    return np.interp(targets, along, np.arange(len(along)))


def turns(chords: Plan, stride: int = 1) -> Floats:
    """The angle at each point, from the chord before it to the chord after."""
    return np.angle(chords * ahead(chords, -stride).conj())


def derivative(values: np.ndarray) -> np.ndarray:
    """Change per sample, to fourth order."""
    return (8 * (ahead(values) - ahead(values, -1)) - (ahead(values, 2) - ahead(values, -2))) / 12


def interpolate(values: np.ndarray, index: Floats) -> np.ndarray:
    """The values at fractional indices, on the cubic through the four nearest samples."""
    whole = np.floor(index).astype(np.intp)
    t = index - whole
    before, start, end, after = (values.take(whole + shift, mode="wrap") for shift in (-1, 0, 1, 2))
    bend = (2 - t) * (before - 2 * start + end) + (1 + t) * (start - 2 * end + after)
    return start + t * (end - start) - t * (1 - t) * bend / 6


def _padded(values: np.ndarray, reach: int) -> np.ndarray:
    return values[np.arange(-reach, len(values) + reach) % len(values)]


def blur(values: np.ndarray, reach: float) -> np.ndarray:
    """A bell-shaped average over `reach` samples either way. It never overshoots."""
    whole = int(reach)
    bell = np.cos(0.5 * np.pi * np.arange(-whole, whole + 1) / (reach + 1)) ** 4
    return np.convolve(_padded(values, whole), bell / bell.sum(), mode="valid")


def lowest_nearby(values: Floats, reach: int) -> Floats:
    """The minimum over `reach` samples either way."""
    padded, lowest = _padded(values, reach), values.copy()
    for shift in range(2 * reach + 1):
        np.minimum(lowest, padded[shift : shift + len(values)], out=lowest)
    return lowest


def highest_nearby(values: Floats, reach: int) -> Floats:
    """The maximum over `reach` samples either way."""
    return -lowest_nearby(-values, reach)


def gentle_below(values: Floats, change: Floats) -> Floats:
    """The highest curve under `values` that moves by at most `change` from each sample to the next."""
    count = len(values)
    allowed, laps = distances(np.tile(change, 3))[:-1], np.tile(values, 3)
    from_behind = np.minimum.accumulate(laps - allowed) + allowed
    from_ahead = np.minimum.accumulate((laps + allowed)[::-1])[::-1] - allowed
    return np.minimum(from_behind, from_ahead)[count : 2 * count]


class BandSolver:
    """Solves positive definite systems that couple each sample to its `reach` neighbours, in linear time.

    Numbering the samples alternately from both ends folds the ring into an ordinary band of twice the width.
    """

    def __init__(self, count: int, reach: int) -> None:
        index = np.arange(count)
        self._rank = np.minimum(2 * index, 2 * (count - index) - 1)
        self._order = np.argsort(self._rank)
        self._rows = 2 * reach + 1
        others = [ahead(self._rank, shift) for shift in range(reach + 1)]
        self._cells = [np.minimum(self._rank, other) * self._rows + np.abs(self._rank - other) for other in others]

    def solve(self, diagonals: list[Floats], target: Floats) -> Floats:
        """`diagonals[k][i]` is the matrix's entry between samples i and i + k. `target` may have columns."""
        band = np.zeros(len(target) * self._rows)
        for cells, diagonal in zip(self._cells, diagonals, strict=True):
            band[cells] = diagonal
        folded = band.reshape(-1, self._rows).T
        return solveh_banded(folded, target[self._order], lower=True, overwrite_ab=True, check_finite=False)[self._rank]
