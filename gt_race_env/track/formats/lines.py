"""Lines on a map, as GeoJSON and KML hold them, and which of them are the circuit."""

import re
from dataclasses import dataclass

import numpy as np

from gt_race_env.errors import RaceError
from gt_race_env.track.formats.columns import project
from gt_race_env.track.formats.edges import between_lines
from gt_race_env.track.laps import alongside, check_once_round, check_whole, one_lap, same_way
from gt_race_env.track.ring import Floats, Plan
from gt_race_env.track.road import Labels
from gt_race_env.track.survey import RETURN_REACH, Survey, check_point_count

LOOP_GAP = 0.1  # of its length; a line whose ends are closer is a loop
MOST_NAMED = 6  # lines in a message
_SIDE = re.compile(r"(?<![a-z])(left|right|inner|outer|inside|outside|edge)(?![a-z])", re.IGNORECASE)


@dataclass(frozen=True)
class Line:
    name: str
    positions: Floats  # a row of longitudes, a row of latitudes, and perhaps a row of heights
    ring: bool = False  # it outlines a polygon, so its order need not be the driving direction


def line_of(name: str, positions: list[list[float]], ring: bool) -> Line:
    check_point_count(len(positions))
    if len({min(len(position), 3) for position in positions}) > 1:
        raise RaceError("Only some of the positions have a height. Give one for all of them or for none.")
    return Line(name, np.array([position[:3] for position in positions]).T, ring)


def read_lines(lines: list[Line], name: str) -> Survey:
    """The circuit that is the only line, the only loop, or the road between two loops."""
    check_point_count(sum(line.positions.shape[1] for line in lines))
    plans = _projected(lines) if lines else []
    lengths = [np.abs(np.diff(plan)).sum() for plan in plans]
    # A pit lane may come with the circuit, but it is not closed.
    closed = [index for index, plan in enumerate(plans) if plan[0] == plan[-1]]
    loops = [index for index, plan in enumerate(plans) if abs(plan[0] - plan[-1]) <= LOOP_GAP * lengths[index]]
    if len(loops) == 2 and alongside(plans[loops[0]], plans[loops[1]]):
        return read_edges(lines[loops[0]], lines[loops[1]], name)
    chosen = [0] if len(lines) == 1 else closed or loops
    rivals = sum(length > (2.0 if closed else 0.7) * lengths[chosen[0]] for length in lengths) if chosen else 0
    if len(chosen) != 1 or rivals > (not closed):
        names = "".join(f"{', ' if index else ': '}{line.name!r}" for index, line in enumerate(lines[:MOST_NAMED]))
        raise RaceError(
            f"The file holds {len(lines)} lines, {len(loops)} of them closed{names}. "
            "Keep the centre line, or the two edges, each as one line that goes all the way round."
        )
    line = lines[chosen[0]]
    (plan,) = _projected([line])
    columns = dict(zip("xyz", (plan.real, plan.imag, *line.positions[2:]), strict=False))
    return Survey(columns, Labels(line.name), directed=not line.ring)


def read_edges(first: Line, second: Line, name: str) -> Survey:
    """The road between two edges. It starts and runs as the first does."""
    (one, one_z), (other, other_z) = map(_edge, (first, second), _projected([first, second]), strict=True)
    if not alongside(one, other):
        raise RaceError(f"The lines {first.name!r} and {second.name!r} are not two edges of one road.")
    columns = between_lines(one, other, (one_z, other_z) if one_z.any() and other_z.any() else None)
    title = _SIDE.sub(" ", first.name).strip(" _-()")
    return Survey(columns, Labels(title or name), directed=not first.ring and same_way(one, other))


def _edge(line: Line, plan: Plan) -> tuple[Plan, Floats]:
    """One lap of an edge, and its heights, which are zeros if it has none."""
    try:
        lap = one_lap(plan, RETURN_REACH)
        check_once_round(plan[lap])
        check_whole(plan[lap], closed=plan[0] == plan[-1])
    except RaceError as error:
        raise RaceError(f"In the edge {line.name!r}: {error}") from None
    return plan[lap], line.positions[2:, lap].sum(axis=0)


def _projected(lines: list[Line]) -> list[Plan]:
    """Each line in metres from the first line's first point."""
    x, y = project(*np.concatenate([line.positions[:2] for line in lines], axis=1))
    return np.split(x + 1j * y, np.cumsum([line.positions.shape[1] for line in lines])[:-1])
