"""Drag, downforce and the wake that lessens both."""

from gt_race_env.kernels.jit import Record, inline
from gt_race_env.kernels.lanes import Lanes, Vec, clamp, maximum, minimum, where
from gt_race_env.kernels.maths import dot, norm
from gt_race_env.kernels.packs import Pack, load

WAKE_LENGTH = 50.0  # m behind the tail
WAKE_DRAG_LOSS = 0.36  # at a slipstream of one
WAKE_DOWNFORCE_LOSS = 0.20
_WAKE_DECAY = 11.5  # m; with the taper, drag is 30% lower at half a car's length and 12% at three
_WAKE_HALF_WIDTH = 2.4  # m at the tail
_WAKE_SPREAD = 0.03  # m of half-width per metre
_WAKE_SPEED = 15.0  # m/s; a slower car's wake is weaker


@inline
def wake_strength(car: Pack, leader: Pack) -> Lanes:
    """From 1 at the leader's tail to 0 outside its wake, which trails along its path."""
    velocity, bumpers = load(leader.velocity), car.half_length + leader.half_length
    speed = norm(velocity)
    apart = load(leader.position) - load(car.position)
    behind = dot(apart, velocity) / maximum(speed, 1.0)
    gap = maximum(behind - bumpers, 0.0)
    sideways_squared, half_width = dot(apart, apart) - behind * behind, _WAKE_HALF_WIDTH + _WAKE_SPREAD * gap
    across = maximum(1.0 - sideways_squared / (half_width * half_width), 0.0)
    along = maximum(1.0 - gap * (1.0 / WAKE_LENGTH), 0.0) / (1.0 + gap * (1.0 / _WAKE_DECAY))
    strength = along * across * across * clamp(behind / bumpers, 0.0, 1.0) * minimum(speed * (1.0 / _WAKE_SPEED), 1.0)
    return where((speed >= 1.0) & (dot(velocity, load(car.velocity)) > 0.0), strength, 0.0)


@inline
def aero_forces(car: Pack, model: Record, velocity: Vec, forward_speed: Lanes) -> tuple[Vec, Lanes]:
    """The drag vector and the size of the downforce."""
    drag = velocity * (-model.drag * norm(velocity) * (1.0 - WAKE_DRAG_LOSS * car.slipstream))
    airspeed = maximum(forward_speed, 0.0)
    return drag, model.downforce * airspeed * airspeed * (1.0 - WAKE_DOWNFORCE_LOSS * car.slipstream)
