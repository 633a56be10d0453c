"""What it costs to leave the course or to use a wall."""

from gt_race_env.kernels.jit import Record, inline, kernel
from gt_race_env.kernels.lanes import clamp, maximum
from gt_race_env.kernels.maths import dot, norm
from gt_race_env.kernels.packs import load
from gt_race_env.physics.constants import TICK, TICKS_PER_SECOND
from gt_race_env.physics.queue import WALL_BIT
from gt_race_env.race.state import LIMITS, RUNNING, WALL, Heat, log_event, plan_at
from gt_race_env.race.stewards.conduct import is_off_course
from gt_race_env.track.locate import section_at

WALL_PENALTY = 1.0  # s
ILLEGAL_GROUND_FACTOR = 1.5  # times what par takes for ground gained off course or along a wall
_SPEED_CHANGE_TIME = 0.5  # s to lose 1 m/s and regain it, in the slowest car
SAME_TRIP = TICKS_PER_SECOND  # ticks beyond the limits that are less than this apart are one offence


@inline
def _charge_for_ground(heat: Heat, car: Record, gained: float) -> float:
    """Cutting a corner saves ground, and also the time of slowing for it and speeding up again."""
    par_speed = plan_at(heat, car, car.station).par_speed
    speed = maximum(dot(load(car.velocity), section_at(heat.ribbon, car.station, car.fraction).tangent), par_speed)
    overspeed = maximum(_SPEED_CHANGE_TIME * (speed - par_speed) ** 2 / (2.0 * speed) - car.overspeed_charge, 0.0)
    car.overspeed_charge += overspeed
    return ILLEGAL_GROUND_FACTOR * maximum(gained, 0.0) / par_speed + overspeed


@inline
def _charge(car: Record, seconds: float) -> None:
    car.penalty += seconds
    car.limits_charge += seconds


@kernel
def judge_track_limits(heat: Heat, index: int, gained: float) -> None:
    """Deal with a tick spent off course or against a wall."""
    car, tick = heat.cars[index], heat.race.tick
    if tick - car.limits_tick > SAME_TRIP:
        car.overspeed_charge = 0.0
    car.lap_valid, car.limits_tick = False, tick
    if car.excused:
        car.excused_charge += _charge_for_ground(heat, car, gained)
    else:
        _charge(car, _charge_for_ground(heat, car, gained))
    if is_off_course(car):
        car.went_off, car.off_course_tick = True, tick
        car.off_course_time += TICK
    if car.hit & WALL_BIT:
        car.wall_time += TICK
        car.wall_impact_speed = maximum(car.wall_impact_speed, norm(load(car.impact_velocity)))
        if tick - car.wall_tick > SAME_TRIP:
            penalty = 0.0 if car.excused else WALL_PENALTY
            car.penalty += penalty
            log_event(heat, WALL, index, -1, penalty)
        car.wall_tick = tick


@inline
def end_excuse(car: Record) -> None:
    """A car that was knocked off pays for its ground only if it came out ahead of par, as by cutting a corner."""
    charge = clamp(ILLEGAL_GROUND_FACTOR * (car.lost_before_excuse - car.time_lost), 0.0, car.excused_charge)
    _charge(car, charge)
    car.time_lost += charge
    car.time_claimed += charge
    car.excused, car.excused_charge = False, 0.0


@inline
def log_track_limits(heat: Heat, index: int) -> None:
    """Log what a trip beyond the track's limits has cost, once it is over."""
    car, race = heat.cars[index], heat.race
    if car.limits_charge > 0.0 and (race.tick - car.limits_tick > SAME_TRIP or car.status != RUNNING or race.over):
        log_event(heat, LIMITS, index, -1, car.limits_charge)
        car.limits_charge = 0.0
