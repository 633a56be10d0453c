"""Conservative tests of what a car may touch within one tick. They decide when PyBullet is needed."""

from typing import NamedTuple

from gt_race_env.kernels.jit import Record, inline, kernel
from gt_race_env.kernels.lanes import Lanes, Vec, maximum
from gt_race_env.kernels.maths import axes_of, cross, dot, norm, unit
from gt_race_env.kernels.packs import Pack, load
from gt_race_env.physics.constants import TICK
from gt_race_env.track.locate import Ribbon, following, locate, offset_of, section_at, surface_normal, surface_point

LEFT, RIGHT = 1.0, -1.0
CONTACT_MARGIN = 0.025  # m; more than the distance at which PyBullet keeps a contact
_WALL_ALLOWANCE = 0.6  # m for a wall that curves or slants towards the car, in the quick test
_STRAIGHT = 1e-9  # m rad; a wall that bends less is straight, so that rounding does not choose its tangent
_CHORD = 0.25  # m between the two points that give a wall's direction


class Box(NamedTuple):
    """A car's body, as its centre and its three half-edges."""

    centre: Vec
    forward: Vec
    left: Vec
    up: Vec


class Wall(NamedTuple):
    """The plane that stands in for a wall beside one car."""

    point: Vec
    inward: Vec
    up: Vec


@kernel
def box_of(car: Record, model: Record) -> Box:
    forward, left, up = axes_of(load(car.orientation))
    half = load(model.half_size)
    return Box(load(car.position), forward * half.x, left * half.y, up * half.z)


@inline
def reach_along(box: Box, direction: Vec) -> float:
    return abs(dot(box.forward, direction)) + abs(dot(box.left, direction)) + abs(dot(box.up, direction))


@inline
def spin_travel(car: Record, model: Record) -> float:
    """The furthest that turning can move any corner in a tick."""
    return norm(load(car.angular_velocity)) * model.radius * TICK


@kernel
def least_gap(a: Box, b: Box, travel: Vec) -> float:
    """A lower bound on the distance between two boxes while `b` moves by `travel`, from their side faces."""
    apart, best = b.centre - a.centre, -1e9
    for edge in (a.forward, a.left, b.forward, b.left):
        axis = unit(edge)
        axis = axis if dot(axis, apart) > 0.0 else -axis
        gap = dot(axis, apart) - reach_along(a, axis) - reach_along(b, axis)
        best = maximum(best, gap - maximum(-dot(axis, travel), 0.0))
    return best


@inline
def wall_is_far(car: Pack, ribbon: Ribbon, side: float, slack: float) -> Lanes:
    """A quick test that clears most cars, without finding the wall's plane."""
    station, velocity = ribbon.stations[car.station], load(car.velocity)
    room = (station.left_wall if side == LEFT else station.right_wall) - side * car.offset
    return room > 1.3 * (car.radius + (abs(velocity.x) + abs(velocity.y)) * TICK + slack) + _WALL_ALLOWANCE


@inline
def _wall_foot(ribbon: Ribbon, index: int, fraction: float, side: float) -> Vec:
    road = section_at(ribbon, index, fraction)
    return surface_point(road, road.left_wall if side == LEFT else -road.right_wall)


@kernel
def _wall_abreast(ribbon: Ribbon, point: Vec, hint: int, side: float) -> Wall:
    index, fraction = locate(ribbon, point, hint)
    road = section_at(ribbon, index, fraction)
    foot = _wall_foot(ribbon, index, fraction, side)
    further = fraction + _CHORD / ribbon.spacing
    if further > 1.0:
        index, further = following(ribbon, index), further - 1.0
    # Standing square to the road, a wall turns a car back without lifting it.
    up = surface_normal(road, offset_of(road, point))
    inward = unit(cross(_wall_foot(ribbon, index, further, side) - foot, up)) * side
    return Wall(foot, inward, up)


@inline
def wall_gap(box: Box, wall: Wall) -> float:
    return dot(box.centre - wall.point, wall.inward) - reach_along(box, wall.inward)


@kernel
def wall_beside(car: Record, model: Record, ribbon: Ribbon, side: float) -> Wall:
    """The wall's tangent plane where the car will be closest to it, halfway through the tick."""
    box = box_of(car, model)
    middle = box.centre + load(car.velocity) * (0.5 * TICK)
    best = _wall_abreast(ribbon, middle, car.station, side)
    # Round the inside of a bend every tangent lies in front of the real wall, so the roomiest is the truest.
    # Round the outside every tangent lies behind it.
    first = best
    flank = box.left if dot(box.left, best.inward) < 0.0 else -box.left
    for end in (box.forward, -box.forward):
        wall = _wall_abreast(ribbon, middle + flank + end, car.station, side)
        bulges = dot(wall.inward - first.inward, wall.point - first.point) > _STRAIGHT
        if (wall_gap(box, wall) > wall_gap(box, best)) == bulges:
            best = wall
    return best


@inline
def wall_approach(car: Record, wall: Wall) -> float:
    """Metres that the car moves towards the wall in a tick."""
    return maximum(-dot(load(car.velocity), wall.inward), 0.0) * TICK
