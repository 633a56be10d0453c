"""Engine, automatic gearbox, differential and brakes."""

from typing import NamedTuple

from gt_race_env.kernels.jit import Record, inline
from gt_race_env.kernels.lanes import Lanes, Quad, anywhere, clamp, maximum, quad, where, whole
from gt_race_env.kernels.maths import total
from gt_race_env.kernels.packs import Pack, load
from gt_race_env.physics.constants import TICK
from gt_race_env.physics.model import TORQUE_SAMPLES

_DOWNSHIFT_SHARE = 0.93  # of the lower gear's upshift speed, so that the gearbox does not hunt
_LIMITER_BAND = 0.02  # of the rev limit, over which torque fades out
_DIFFERENTIAL_GAIN = 0.4  # share of a speed difference that the clutch plates remove in a tick; over 0.5 overshoots


class Controls(NamedTuple):
    steering: Lanes  # -1 to 1
    throttle: Lanes  # 0 to 1
    brake: Lanes  # 0 to 1


@inline
def opposite_wheels(wheels: Quad) -> Quad:
    return quad(wheels.y, wheels.x, wheels.w, wheels.z)


@inline
def gear_for(model: Record, speed: float) -> int:
    gear = 0
    while speed > model.upshift_speed[gear]:
        gear += 1
    return gear


@inline
def engine_torque(model: Record, revs: Lanes) -> Lanes:
    """At full throttle. Below the launch speed the clutch slips."""
    share = maximum(revs, model.launch_revs) * (1.0 / model.rev_limit)
    place = clamp(share, 0.0, 0.9999) * (TORQUE_SAMPLES - 1)
    sample = whole(place)
    torque = model.torque[sample] + (model.torque[sample + 1] - model.torque[sample]) * (place - sample)
    return torque * clamp((1.0 - share) * (1.0 / _LIMITER_BAND), 0.0, 1.0)


@inline
def drive_force(model: Record, speed: Lanes, gear: Lanes) -> Lanes:
    """Newtons at the road at full throttle, without wheelspin."""
    leverage = model.gear_ratio[gear] / model.wheel_radius
    return engine_torque(model, speed * leverage) * leverage


@inline
def _change_gear(car: Pack, model: Record, speed: Lanes) -> tuple[Lanes, Lanes]:
    """Returns the gear for this tick, and whether the clutch is in."""
    gear, wait = car.gear, car.shift_ticks_left
    up = (wait == 0) & (speed > model.upshift_speed[gear])
    down = (wait == 0) & (gear > 0) & (speed < _DOWNSHIFT_SHARE * model.upshift_speed[maximum(gear - 1, 0)])
    if anywhere(up | down | (wait > 0)):
        car.gear = gear = where(up, gear + 1, where(down, gear - 1, gear))
        car.shift_ticks_left = wait = where(up, model.shift_ticks, maximum(wait - 1, 0))
    return gear, wait == 0


@inline
def wheel_torques(car: Pack, model: Record, controls: Controls, speed: Lanes) -> tuple[Quad, Quad, Quad]:
    """Each wheel's drive torque, braking torque, and inertia with its share of the engine's."""
    gear, engaged = _change_gear(car, model, speed)
    ratio, share, spin = model.gear_ratio[gear], load(model.drive_share), load(car.wheel_spin)
    revs = maximum(total(spin * share) * ratio, 0.0)
    drive = share * (where(engaged, controls.throttle, 0.0) * engine_torque(model, revs) * car.power * ratio)
    inertia = model.wheel_inertia + share * (model.engine_inertia * ratio * ratio)
    car.engine_speed = revs

    locking = drive * model.differential_lock
    drive += clamp((opposite_wheels(spin) - spin) * inertia * (_DIFFERENTIAL_GAIN / TICK), -locking, locking)
    engine_braking = (1.0 - controls.throttle) * (model.engine_braking / model.rev_limit) * ratio * revs
    return drive, load(model.brake_torque) * controls.brake + share * engine_braking, inertia
