"""How the built-in driver treats other cars: it follows, passes, leaves room and may defend.

Each neighbour bounds the curvature or the acceleration that the driver may ask for. The bounds are springs on
the gap, so they leave the racing line alone until the gap is about to run out. The gains were fitted to
20-car races, for many passes and few contacts.
"""

from typing import NamedTuple

from gt_race_env.kernels.jit import Record, inline, kernel
from gt_race_env.kernels.lanes import clamp, maximum, minimum, sqrt
from gt_race_env.kernels.masks import members
from gt_race_env.kernels.maths import norm
from gt_race_env.kernels.packs import load
from gt_race_env.race.neighbours import neighbours
from gt_race_env.race.state import Heat, gap_to, model_of, plan_at
from gt_race_env.race.stewards.conduct import braking_of
from gt_race_env.track.locate import station_at

LEAST_STEERING_SPEED = 8.0  # m/s; gains that divide by speed take no less

# What the driver takes in
_SIGHT, _SIGHT_TIME = 30.0, 3.0  # m either way, and s more ahead
_PROJECTION = 0.14  # per metre of gap: how far a car ahead is taken to be following the racing line
_STRICKEN_WIDTH = 0.5  # m more for a car that is stopped or sideways

# Following
_FORESIGHT = 1.1  # s of sideways movement in judging whether a car is in the way
_PATH_MARGIN = 0.3  # m beside the car's path
_PATH_EDGE = 2.2  # m over which a car comes to be in the way
_PATH_EDGE_RELIEF = 1.1  # of the grip, added to the acceleration allowed at that edge
_STANDING_GAP = 0.4  # m
_CLOSING_RATE = 0.75  # 1/s: closing speed for each spare metre
_FOLLOWING_GAIN = 12.0  # 1/s
_MOST_OVERBRAKING = 1.6  # times what it takes to keep the gap
_BRAKING_FORESIGHT = 1.1  # s for which the other car is expected to go on braking

# Passing
_PASSING_EDGE = 1.7  # m/s of advantage that it takes
_SPEED_IN_HAND = 1.1  # how much the speed that it could be doing counts towards that
_PULL_OUT_GAP, _PULL_OUT_HEADWAY, _PULL_OUT_TIME = 0.2, 0.2, 0.9  # m; s at its speed; s at the closing speed

# Leaving room
_ROOM_RATE = 0.9  # 1/s: sideways speed allowed for each spare metre
_ROOM_GAIN = 5.5  # 1/s
_MOST_RETREAT = 1.6  # m/s
_MOST_DODGING = 0.4  # of the grip, beyond the racing line's cornering; or a feint could send it off the road
_ALONGSIDE_AHEAD, _ALONGSIDE_AHEAD_TIME = 0.8, 0.25  # m, and s at the closing speed
_ALONGSIDE_BEHIND, _ALONGSIDE_BEHIND_TIME = 1.1, 12.0  # so long that a quicker car that pulls out is given room
_IN_LINE = 1.1  # of the width of two cars abreast; a follower nearer than this gets no room
_OVERLAP = 1.0  # m between bumpers, within which it steers by the other's turning and not the racing line's
_CROWDED_GAP, _CROWDING = 2.3, 0.7  # within this many metres, it slows this far towards its crowded speed
_EDGE_MARGIN, _EDGE_TIME, _EDGE_SOFTNESS = 0.8, 0.35, 0.5  # m; s ahead; the edge's spring against a car's

# Defending
_THREAT_TIME = 0.5  # s behind
_BRAKING_ZONE_TIME = 4.0  # s ahead in which to look for a corner that takes braking
_STRAIGHT = 0.3  # of the grip; in more of a bend it keeps to the racing line
_COVERING_CROWDING = 0.8


class Motion(NamedTuple):
    """A car's velocity, in m/s, along and across the road."""

    speed: float
    forwards: float
    sideways: float


class Intent(NamedTuple):
    curvature: float  # 1/m
    most_acceleration: float  # m/s²
    crowding: float  # 0 with the racing line to itself, 1 without


class _Neighbour(NamedTuple):
    gap: float  # m between bumpers; negative when they overlap
    catching: float  # m/s by which this car is the faster
    apart: float  # m that the other is to the left
    parting: float  # m/s at which that grows
    abreast: float  # m between centres at which their sides touch
    speed: float  # m/s


@kernel
def motion_of(heat: Heat, car: Record) -> Motion:
    station, velocity = heat.ribbon.stations[car.station], load(car.velocity)
    forwards = velocity.x * station.tangent_x + velocity.y * station.tangent_y
    sideways = velocity.y * station.tangent_x - velocity.x * station.tangent_y
    turned = station.curvature * car.fraction * heat.ribbon.spacing
    return Motion(norm(velocity), forwards + turned * sideways, sideways - turned * forwards)


@inline
def curvature_of(car: Record, speed: float) -> float:
    """How tightly the car's path is turning to the left, in 1/m."""
    return (car.velocity[0] * car.acceleration[1] - car.velocity[1] * car.acceleration[0]) / speed**3


@inline
def _line_curvature(heat: Heat, car: Record, distance: float) -> float:
    return plan_at(heat, car, station_at(heat.ribbon, car.s + distance)[0]).curvature


@inline
def _allowed_turn(gap: float, closing: float, speed: float) -> float:
    """The most curvature towards something, relative to its own path, that will not close a sideways gap."""
    return (
        _ROOM_GAIN * (maximum(_ROOM_RATE * gap, -_MOST_RETREAT) - closing) / maximum(speed, LEAST_STEERING_SPEED) ** 2
    )


@inline
def _size_up(heat: Heat, index: int, other_index: int, motion: Motion, distance: float) -> _Neighbour:
    car, other = heat.cars[index], heat.cars[other_index]
    size, other_size = model_of(heat, index).half_size, model_of(heat, other_index).half_size
    theirs, gap = motion_of(heat, other), abs(distance) - size[0] - other_size[0]
    stricken = theirs.forwards < 0.8 * theirs.speed or theirs.speed < 3.0
    # Along the racing line a car ahead is already where this one is going, so compare offsets from that line.
    my_plan, their_plan = plan_at(heat, car, car.station), plan_at(heat, other, other.station)
    keeping_up = clamp(2.0 * theirs.speed / maximum(motion.speed, 1.0) - 0.5, 0.0, 1.0)
    far = clamp(gap * _PROJECTION, 0.0, 1.0)
    along_line = far * keeping_up
    line_parting = their_plan.heading * theirs.forwards - my_plan.heading * motion.forwards
    # Close cars that cross the road together are nearer across their own path than across the road.
    slant, across = (
        (motion.sideways + theirs.sideways) / maximum(motion.speed + theirs.speed, 1.0),
        other.offset - car.offset,
    )
    across -= (1.0 - far) * slant * (distance + 0.5 * slant * across)
    return _Neighbour(
        gap,
        motion.forwards - theirs.forwards,
        across - along_line * (their_plan.offset - my_plan.offset),
        theirs.sideways - motion.sideways - along_line * line_parting,
        size[1] + other_size[1] + (_STRICKEN_WIDTH if stricken else 0.0),
        theirs.speed,
    )


@inline
def _follow(car: Record, other: Record, ahead: _Neighbour, speed: float, grip: float, most: float) -> float:
    """The most acceleration, up to `most`, that keeps the car off one ahead."""
    side = 1.0 if ahead.apart > 0.0 else -1.0
    soon_apart = minimum(abs(ahead.apart), side * (ahead.apart + ahead.parting * _FORESIGHT))
    in_the_way = clamp((ahead.abreast + _PATH_MARGIN - soon_apart) / _PATH_EDGE, 0.0, 1.0)
    if in_the_way == 0.0:
        return most
    spare = ahead.gap - _STANDING_GAP - car.driver.headway * speed
    safe = minimum(_CLOSING_RATE * spare, sqrt(2.0 * grip * maximum(spare, 0.0)))
    catching = ahead.catching + _BRAKING_FORESIGHT * braking_of(other)
    limit = _FOLLOWING_GAIN * (safe - catching) + (1.0 - in_the_way) * _PATH_EDGE_RELIEF * grip
    if spare > 0.0:  # braking much harder than it takes would grow down a train of cars, and is a brake test
        limit = maximum(limit, -_MOST_OVERBRAKING * maximum(catching, 0.0) ** 2 / (2.0 * spare))
    return minimum(most, limit)


@inline
def _side_for_car_ahead(heat: Heat, index: int, other: Record, ahead: _Neighbour, speed: float, pace: float) -> float:
    """Where to keep it: 1 on the left, -1 on the right, or 0 to stay behind it on the racing line."""
    plan, catching = plan_at(heat, heat.cars[index], other.station), maximum(ahead.catching, 0.0)
    in_hand = pace * sqrt(minimum(heat.cars[index].grip, 1.0)) * minimum(plan.speed, plan.par_speed) - ahead.speed
    quicker = ahead.catching + _SPEED_IN_HAND * in_hand > _PASSING_EDGE
    passing = quicker and ahead.gap < _PULL_OUT_GAP + _PULL_OUT_HEADWAY * speed + _PULL_OUT_TIME * catching
    side = 1.0 if ahead.apart > 0.0 else -1.0
    if ahead.gap <= 0.0 or abs(ahead.apart) >= ahead.abreast:
        return side if passing or ahead.gap < _ALONGSIDE_AHEAD + _ALONGSIDE_AHEAD_TIME * catching else 0.0
    if not passing:
        return 0.0
    there = heat.ribbon.stations[other.station]
    room_left, room_right = there.left_width - other.offset, there.right_width + other.offset
    if (
        minimum(room_left, room_right)
        < ahead.abreast + heat.cars[index].driver.room + model_of(heat, index).half_size[1]
    ):
        return 1.0 if room_right > room_left else -1.0
    return side


@inline
def _side_for_car_behind(behind: _Neighbour) -> float:
    alongside = behind.gap <= _ALONGSIDE_BEHIND + _ALONGSIDE_BEHIND_TIME * maximum(-behind.catching, 0.0)
    if not alongside or (behind.gap > 0.0 and abs(behind.apart) < _IN_LINE * behind.abreast):
        return 0.0
    return 1.0 if behind.apart > 0.0 else -1.0


@inline
def _expected_curvature(other: Record, neighbour: _Neighbour, line: float) -> float:
    return line if neighbour.gap >= _OVERLAP else curvature_of(other, maximum(neighbour.speed, LEAST_STEERING_SPEED))


@kernel
def _cover_inside(heat: Heat, car: Record, motion: Motion, intent: Intent, lane: float, grip: float) -> Intent:
    """Keep to the inside half of the road on the way to a corner that takes braking."""
    for quarter in range(1, 5):
        curvature = _line_curvature(heat, car, 0.25 * quarter * _BRAKING_ZONE_TIME * motion.speed)
        if abs(curvature) * motion.speed**2 > grip:
            inside = 1.0 if curvature > 0.0 else -1.0
            outwards = _allowed_turn(inside * car.offset, -inside * motion.sideways, motion.speed)
            covering = inside * maximum(inside * intent.curvature, inside * lane - outwards)
            return Intent(covering, intent.most_acceleration, maximum(intent.crowding, _COVERING_CROWDING))
    return intent


@inline
def _on_the_road(
    heat: Heat, index: int, motion: Motion, lane: float, lowest: float, highest: float
) -> tuple[float, float]:
    """Making room stops at the edge of the road."""
    car = heat.cars[index]
    station, margin = heat.ribbon.stations[car.station], model_of(heat, index).half_size[1] + _EDGE_MARGIN
    leftwards = _allowed_turn(station.left_width - margin - car.offset, motion.sideways, motion.speed)
    rightwards = _allowed_turn(station.right_width - margin + car.offset, -motion.sideways, motion.speed)
    return minimum(lowest, lane + _EDGE_SOFTNESS * leftwards), maximum(highest, lane - _EDGE_SOFTNESS * rightwards)


@kernel
def respect_traffic(
    heat: Heat, index: int, motion: Motion, intent: Intent, line: float, grip: float, pace: float
) -> Intent:
    """Bend the lone driver's intent around its neighbours. `line` is the racing line's curvature."""
    car, stations, speed = heat.cars[index], heat.ribbon.stations, motion.speed
    stretch = maximum(1.0 - stations[car.station].curvature * car.offset, 0.3)
    lowest, highest, most_acceleration, crowding, threatened = (
        -1.0,
        1.0,
        intent.most_acceleration,
        intent.crowding,
        False,
    )
    for other_index in members(neighbours(heat, car, _SIGHT / stretch, (_SIGHT + _SIGHT_TIME * speed) / stretch)):
        other = heat.cars[other_index]
        distance = gap_to(heat, car, other) * stretch
        neighbour = _size_up(heat, index, other_index, motion, distance)
        if distance > 0.0:
            most_acceleration = _follow(car, other, neighbour, speed, grip, most_acceleration)
            side = _side_for_car_ahead(heat, index, other, neighbour, speed, pace)
        else:
            side = _side_for_car_behind(neighbour) if car.driver.gives_way or neighbour.gap <= 0.0 else 0.0
            threatened |= neighbour.gap < _THREAT_TIME * speed
        if side == 0.0:
            continue
        spare = side * neighbour.apart - neighbour.abreast - car.driver.room
        bound = _expected_curvature(other, neighbour, line) + side * _allowed_turn(
            spare, -side * neighbour.parting, speed
        )
        lowest, highest = (lowest, minimum(highest, bound)) if side > 0.0 else (maximum(lowest, bound), highest)
        if neighbour.gap < _CROWDED_GAP:
            crowding = maximum(crowding, _CROWDING)

    alone, intent = intent.curvature, Intent(intent.curvature, most_acceleration, crowding)
    lane = stations[station_at(heat.ribbon, car.s + _EDGE_TIME * speed)[0]].curvature / stretch
    if car.driver.defends and threatened and abs(line) * speed**2 < _STRAIGHT * grip:
        intent = _cover_inside(heat, car, motion, intent, lane, grip)
    lowest, highest = _on_the_road(heat, index, motion, lane, lowest, highest)
    curvature = clamp(intent.curvature, lowest, highest) if lowest < highest else 0.5 * (lowest + highest)
    dodge = _MOST_DODGING * grip / maximum(speed, 1.0) ** 2
    curvature = clamp(curvature, minimum(alone, line - dodge), maximum(alone, line + dodge))
    return Intent(curvature, most_acceleration, intent.crowding)
