"""Who is at fault in a contact. A car is convicted only if the other did nothing to bring the contact about."""

from typing import NamedTuple

from gt_race_env.kernels.jit import Record, inline, kernel
from gt_race_env.kernels.lanes import maximum
from gt_race_env.kernels.maths import dot, norm
from gt_race_env.kernels.packs import load
from gt_race_env.race.state import (
    BRAKE_TEST,
    CORNER,
    RACING_INCIDENT,
    REAR_END,
    SIDESWIPE,
    TRAIL_LENGTH,
    UNSAFE_REJOIN,
    WRONG_WAY,
    Heat,
    gap_to,
    model_of,
)
from gt_race_env.race.stewards.conduct import (
    MEMORY,
    NOTE_TIME,
    REACTION_TICKS,
    alignment_of,
    pace_at,
    sideways_speed,
    trail_slot,
)
from gt_race_env.track.locate import section_at

NOBODY = -1
_NOSE_TO_TAIL = 0.8  # of the distance between centres at which bumpers meet
_IN_LINE = 0.9  # of the distance between centres at which flanks meet
_CURVE = 1.0 / 400.0  # 1/m
_WRONG_WAY_SPEED = 2.0  # m/s
_CRAWLING = 0.6  # of the other's pace
_SIDEWAYS = 0.9  # cosine of the angle between a car and the road; about 25°
_LANE = 0.3  # m; a car that has come no further towards the other has held its lane
_MOVE = 0.5  # m; a car that has come further has moved across
_TURN, _TURN_NOTES = 1.5, 10  # m/s more towards the other than at one of these notes is a turn into it
_RUB, _RUB_IN_CURVE = 0.5, 2.0  # m/s sideways; a gentler touch is nobody's fault
_WARNING_NOTES = 10  # a car that was already in its path this long ago left the one behind time to react
_DIVE_NOTES = 18  # a car that was wholly behind this long ago is still making its pass


class Verdict(NamedTuple):
    kind: int
    culprit: int


@inline
def is_in_curve(heat: Heat, car: Record) -> bool:
    return abs(heat.ribbon.stations[car.station].curvature) > _CURVE


@inline
def _gap_earlier(heat: Heat, front: Record, rear: Record, slot: int) -> float:
    since = (front.progress - front.trail_progress[slot]) - (rear.progress - rear.trail_progress[slot])
    return gap_to(heat, rear, front) - since


@kernel
def _move_towards(car: Record, other: Record, abreast: float) -> float:
    """The furthest that the car has come across the road towards the other, from any note at which it was clear."""
    furthest = 0.0
    for slot in range(TRAIL_LENGTH):
        apart = other.trail_offset[slot] - car.trail_offset[slot]
        if abs(apart) > abreast:
            moved = car.offset - car.trail_offset[slot]
            furthest = maximum(furthest, moved if apart > 0.0 else -moved)
    return furthest


@kernel
def _turn_towards(heat: Heat, car: Record, side: float) -> float:
    """The most that the car's speed towards one side has risen since any note."""
    now, most = sideways_speed(heat, car, load(car.impact_velocity)), 0.0
    for notes_ago in range(_TURN_NOTES):
        moved = car.trail_offset[trail_slot(heat, notes_ago + 1)] - car.trail_offset[trail_slot(heat, notes_ago + 2)]
        most = maximum(most, side * (now - moved / NOTE_TIME))
    return most


@kernel
def _impact_pace(heat: Heat, car: Record) -> float:
    return pace_at(heat, car, load(car.impact_velocity))


@inline
def _came_from_off_course(heat: Heat, car: Record) -> bool:
    return heat.race.tick - car.off_course_tick < MEMORY


@inline
def _has_just_crashed(heat: Heat, car: Record) -> bool:
    return heat.race.tick - car.wall_tick < MEMORY


@kernel
def _is_erratic(heat: Heat, car: Record, other: Record) -> bool:
    """Whether the other's driver could not have relied on this car."""
    slowed = heat.race.tick - maximum(car.slowing_tick, car.brake_test_tick) < MEMORY
    crawling = _impact_pace(heat, car) < _CRAWLING * _impact_pace(heat, other)
    return slowed or crawling or _came_from_off_course(heat, car) or alignment_of(heat, car) < _SIDEWAYS


@inline
def _convict(kind: int, culprit: int, other_is_blameless: bool) -> Verdict:
    return Verdict(kind, culprit) if other_is_blameless else Verdict(RACING_INCIDENT, NOBODY)


@kernel
def verdict_on(heat: Heat, front_index: int, rear_index: int) -> Verdict:
    front, rear, tick = heat.cars[front_index], heat.cars[rear_index], heat.race.tick
    road = section_at(heat.ribbon, front.station, front.fraction)
    lead = dot(load(front.position) - load(rear.position), road.tangent)
    bumpers = model_of(heat, front_index).half_size[0] + model_of(heat, rear_index).half_size[0]
    abreast = _IN_LINE * (model_of(heat, front_index).half_size[1] + model_of(heat, rear_index).half_size[1])
    front_move, rear_move = _move_towards(front, rear, abreast), _move_towards(rear, front, abreast)
    front_is_steady = front_move < _LANE and not _is_erratic(heat, front, rear)
    rear_is_steady = rear_move < _LANE and not _is_erratic(heat, rear, front)
    rear_is_careless = tick - rear.braking_tick > REACTION_TICKS
    side_kind = CORNER if is_in_curve(heat, front) else SIDESWIPE
    catching = norm(load(rear.impact_velocity)) - norm(load(front.impact_velocity))
    # A car that arrives faster than one that is cornering, or braking to, cannot blame that one for turning in.
    front_is_outbraked = catching > _RUB_IN_CURVE and (side_kind == CORNER or tick - front.braking_tick < MEMORY)
    to_front = 1.0 if front.offset > rear.offset else -1.0
    front_turned, rear_turned = (
        _turn_towards(heat, front, -to_front) > _TURN,
        _turn_towards(heat, rear, to_front) > _TURN,
    )

    if _has_just_crashed(heat, front) or _has_just_crashed(heat, rear):
        return Verdict(RACING_INCIDENT, NOBODY)  # a car that comes off a wall is a passenger
    if _came_from_off_course(heat, front) and front_move > _MOVE:
        held_lane = rear_move < _LANE and not rear_turned
        return _convict(UNSAFE_REJOIN, front_index, held_lane and not _came_from_off_course(heat, rear))
    if _came_from_off_course(heat, rear) and rear_move > _MOVE:
        return _convict(UNSAFE_REJOIN, rear_index, front_is_steady and not front_turned)
    if dot(load(front.impact_velocity), road.tangent) < -_WRONG_WAY_SPEED:
        return _convict(WRONG_WAY, front_index, rear_move < _LANE)

    if lead > _NOSE_TO_TAIL * bumpers and abs(front.offset - rear.offset) < abreast:
        if tick - front.brake_test_tick < MEMORY:
            unexplained = side_kind == SIDESWIPE and not _came_from_off_course(heat, front)
            return _convict(BRAKE_TEST, front_index, rear_move < _LANE and unexplained)
        if front_move >= _LANE:
            slot = trail_slot(heat, _WARNING_NOTES)
            sudden = abs(front.trail_offset[slot] - rear.trail_offset[slot]) > abreast
            cut_in = front_move > _MOVE and sudden and side_kind == SIDESWIPE
            return _convict(side_kind, front_index, cut_in and rear_is_steady and not front_is_outbraked)
        return _convict(REAR_END, rear_index, front_is_steady or rear_is_careless)

    diving = _gap_earlier(heat, front, rear, trail_slot(heat, _DIVE_NOTES)) > bumpers
    # In a curve the corner belongs to a car that is over half a length ahead.
    if side_kind == CORNER and diving and lead > 0.5 * bumpers and catching > _RUB_IN_CURVE:
        reckless = rear_is_careless or _impact_pace(heat, rear) > 1.0
        return _convict(CORNER, rear_index, front_is_steady or (reckless and not _is_erratic(heat, front, rear)))
    closing = sideways_speed(heat, rear, load(rear.impact_velocity))
    closing -= sideways_speed(heat, front, load(front.impact_velocity))
    if to_front * closing < (_RUB_IN_CURVE if side_kind == CORNER else _RUB):
        return Verdict(RACING_INCIDENT, NOBODY)
    if rear_move > front_move:
        outbraked = side_kind == CORNER and -catching > _RUB_IN_CURVE
        return _convict(
            side_kind, rear_index, rear_move > _MOVE and front_is_steady and not (front_turned or outbraked)
        )
    outbraked = front_is_outbraked or (side_kind == CORNER and diving)
    return _convict(side_kind, front_index, front_move > _MOVE and rear_is_steady and not (rear_turned or outbraked))
