"""The road between two edges."""

import numpy as np

from gt_race_env.errors import RaceError
from gt_race_env.track.laps import same_way
from gt_race_env.track.ring import Floats, Plan, ahead, blur, distances, even_indices
from gt_race_env.track.road import describe_place

type Heights = tuple[Floats, Floats] | None  # of the two edges

SPIKE_RATIO = 2.0  # opposite points this much further apart than usual have left the road
SPIKE_STEP = (
    0.3  # and so have those whose distance changes by this share of the usual one, and faster than they advance
)
SECTIONS_PER_WIDTH = 4
MOST_SECTIONS = 6000
SEARCH = 16  # sections either way in which the nearest part of an edge is sought
CENTRING_ROUNDS = 12
CENTRING_BLUR = 2  # sections either way
MOST_CROSSED = 0.02  # of the lap


def between_pairs(left: Plan, right: Plan, heights: Heights, others: dict[str, Floats]) -> dict[str, Floats]:
    """A Survey's columns from pairs of opposite edge points. `others` are further columns of the pairs."""
    width, steps = np.abs(left - right), np.minimum(np.abs(np.diff(left)), np.abs(np.diff(right)))
    usual = np.median(width)
    jumps = np.abs(np.diff(width)) > np.maximum(steps, SPIKE_STEP * usual)
    if usual > 0 and (width.max() > SPIKE_RATIO * usual or jumps.any()):
        road, rows = _centred(left, right, heights)
        return {name: values[rows] for name, values in others.items()} | road
    return others | _columns(left, right, heights)


def between_lines(first: Plan, second: Plan, heights: Heights) -> dict[str, Floats]:
    """A Survey's columns from two edges whose points need not match. The lap starts and runs as `first` does."""
    return _centred(first, second, heights)[0]


def _centred(first: Plan, second: Plan, heights: Heights) -> tuple[dict[str, Floats], np.ndarray]:
    """The columns, and the index of the point of `first` that lies beside each row.

    The centre line is kept equally far from both edges, so it passes by a spike or an escape road that is in only one.
    """
    order = np.arange(len(second))[:: 1 if same_way(first, second) else -1]
    edges = [np.stack([line, z]) for line, z in zip((first, second), heights or (0 * first, 0 * second), strict=True)]
    edges[1] = edges[1][:, order]
    rough = [_resampled(edge, MOST_SECTIONS // count)[0] for edge, count in zip(edges, (60, 1), strict=True)]
    width = np.median(np.abs(rough[0][:, None] - rough[1]).min(axis=1))
    length = np.abs(ahead(first) - first).sum()
    count = int(np.clip(SECTIONS_PER_WIDTH * length / max(width, 1e-9), 4 * SEARCH, MOST_SECTIONS))
    one, other = (_resampled(edge, count) for edge in edges)
    other = np.roll(other, -np.abs(other[0] - one[0, 0]).argmin(), axis=1)

    matches = _match(one[0], other[0])
    centre = (one[0, matches[0]] + other[0, matches[1]]) / 2
    for _ in range(CENTRING_ROUNDS):
        centre = blur(centre, CENTRING_BLUR)
        along = distances(np.abs(ahead(centre) - centre))
        index = even_indices(along, along[-1] / count)
        centre = np.interp(index, np.arange(len(centre)), centre, period=len(centre))
        (near, own), (far, opposite) = (
            _nearest(edge, centre, match[index.astype(int)]) for edge, match in zip((one, other), matches, strict=True)
        )
        matches = np.array([own, opposite])
        outward = np.exp(1j * np.angle(near[0] - far[0]))
        centre += outward * (np.abs(near[0] - centre) - np.abs(far[0] - centre)) / 2

    side = ((near[0] - far[0]) * (ahead(centre) - centre).conj()).imag
    crossed = side * np.median(side) <= 0
    if crossed.mean() > MOST_CROSSED:
        raise RaceError(
            f"The two edges cross or touch at {describe_place(centre[crossed.argmax()])}. "
            "Give the road's left and right edges, or its centre line alone."
        )
    reach = outward * (np.abs(near[0] - centre) + np.abs(far[0] - centre)) / 2
    along = distances(np.abs(ahead(first) - first))
    rows = np.searchsorted(along, own / count * along[-1], side="right") - 1
    return _columns(centre + reach, centre - reach, heights and (near[1].real, far[1].real)), rows


def _columns(left: Plan, right: Plan, heights: Heights) -> dict[str, Floats]:
    centre, across = (left + right) / 2, left - right
    width = np.abs(across)
    road = {"x": centre.real, "y": centre.imag, "left_width": width / 2, "right_width": width / 2}
    if heights:
        # Which edge is on the driver's left follows from the order of the points, whatever the headings say.
        handedness = np.sign((across * (ahead(centre) - centre).conj()).imag.sum())
        road["z"] = (heights[0] + heights[1]) / 2
        road["banking"] = handedness * np.degrees(np.arctan2(heights[0] - heights[1], width))
    return road


def _resampled(edge: np.ndarray, count: int) -> np.ndarray:
    """An edge, which is a row of points over a row of heights, at even steps."""
    along = distances(np.abs(ahead(edge[0]) - edge[0]))
    places = np.linspace(0.0, along[-1], count, endpoint=False)
    return np.array([np.interp(places, along, np.append(row, row[0])) for row in edge])


def _match(one: Plan, other: Plan) -> np.ndarray:
    """Two rows of indices that pair the points in order with the least total distance: dynamic time warping."""
    from_above = np.ones((len(one), len(other)), bool)
    total = np.where(np.arange(len(other)) == 0, 0.0, np.inf)
    for row, point in enumerate(one):
        cost = distances(np.abs(other - point))
        entering = total - cost[:-1]
        best = np.minimum.accumulate(entering)
        from_above[row], total = entering == best, best + cost[1:]
    path = [(len(one) - 1, len(other) - 1)]
    while any(path[-1]):
        row, column = path[-1]
        path.append((row - 1, column) if from_above[row, column] else (row, column - 1))
    return np.array(path[::-1]).T


def _nearest(edge: np.ndarray, points: Plan, about: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The place on an edge that is nearest to each point, within SEARCH of the index `about`, and its index."""
    window = (about[:, None] + np.arange(-SEARCH, SEARCH + 1)) % edge.shape[1]
    steps = np.roll(edge, -1, axis=1) - edge
    offset, step = points[:, None] - edge[0, window], steps[0, window]
    share = np.clip((offset * step.conj()).real / np.maximum(np.abs(step) ** 2, 1e-30), 0.0, 1.0)
    best = np.arange(len(points)), np.abs(offset - share * step).argmin(axis=1)
    return edge[:, window[best]] + share[best] * steps[:, window[best]], window[best]
