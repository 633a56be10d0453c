"""The standard of care. While two cars close on each other, their controls are compared with the built-in driver's.

Any rule about where the cars were can be met by one that sets the scene for another. A car's controls are its own.
"""

from gt_race_env.kernels.jit import Record, inline, kernel
from gt_race_env.kernels.lanes import maximum, minimum
from gt_race_env.kernels.masks import has_member, members
from gt_race_env.kernels.packs import load
from gt_race_env.physics.constants import TICKS_PER_SECOND
from gt_race_env.race.driver import drive
from gt_race_env.race.state import Heat, gap_to, model_of, plan_at
from gt_race_env.race.stewards.conduct import forward_speed, has_spun, sideways_speed

_WARNING = 3.0  # s; cars that would be close this soon are closing
_CLOSE = 1.0  # m between them
_CARS_WATCHED, _PACK = 2, 10.0  # so many cars ahead are looked at, and any others within these metres
_STEERING_LEEWAY, _PEDAL_LEEWAY = 0.1, 0.2
_RECHECK = TICKS_PER_SECOND // 2
_MEMORY = 4 * TICKS_PER_SECOND  # long enough to reach from a missed braking point to the corner


@inline
def was_careless(heat: Heat, car: Record) -> bool:
    return heat.race.tick - car.careless_tick < _MEMORY


@inline
def _are_closing(heat: Heat, rear: Record, front: Record, room: float, room_beside: float) -> bool:
    speed, plan = forward_speed(heat, rear, load(rear.velocity)), plan_at(heat, rear, rear.station)
    if speed > maximum(plan.par_speed, plan.limit) and room < _WARNING * speed:
        return True  # it may be too late to stop for a corner well before the gap shows it
    if room > _CLOSE + _WARNING * maximum(speed - forward_speed(heat, front, load(front.velocity)), 0.0):
        return False
    leftwards = sideways_speed(heat, rear, load(rear.velocity)) - sideways_speed(heat, front, load(front.velocity))
    return room_beside < _CLOSE + _WARNING * maximum(leftwards if front.offset > rear.offset else -leftwards, 0.0)


@kernel
def _compare_controls(heat: Heat, index: int, ahead: bool, behind: bool, left: bool, right: bool) -> None:
    """Note controls that take a car towards a side on which it has company, more than the built-in driver's would."""
    car = heat.cars[index]
    sees_traffic = car.driver.sees_traffic
    if (car.automatic and sees_traffic) or heat.race.tick - car.careless_tick < _RECHECK:
        return  # they are the same controls, or the answer is known
    car.driver.sees_traffic = True
    steering, pedal = drive(heat, index, car.driver.pace)
    car.driver.sees_traffic = sees_traffic
    leftwards, spun = car.wanted_steering - steering, has_spun(heat, car)
    if (
        (ahead and car.wanted_pedal > pedal + _PEDAL_LEEWAY)
        or (behind and car.wanted_pedal < minimum(pedal, 0.0) - _PEDAL_LEEWAY)
        or ((left or spun) and leftwards > _STEERING_LEEWAY)
        or ((right or spun) and leftwards < -_STEERING_LEEWAY)
    ):
        car.careless_tick = heat.race.tick


@kernel
def watch_closing_cars(heat: Heat) -> None:
    ahead = behind = left = right = 0  # masks of the cars that have company there
    for index in members(heat.race.solid):
        rear, size = heat.cars[index], model_of(heat, index).half_size
        other_index = rear.next_ahead
        for seen in range(heat.race.size):
            front = heat.cars[other_index]
            gap = gap_to(heat, rear, front)
            if other_index == index or gap < 0.0 or (seen >= _CARS_WATCHED and gap > _PACK):
                break
            other_size, apart = model_of(heat, other_index).half_size, front.offset - rear.offset
            room, room_beside = gap - size[0] - other_size[0], abs(apart) - size[1] - other_size[1]
            if _are_closing(heat, rear, front, room, room_beside):
                ahead |= 1 << index | int(room < 0.0) << other_index
                behind |= 1 << other_index
                if room < 0.0 or room_beside > 0.0:
                    left |= 1 << (index if apart > 0.0 else other_index)
                    right |= 1 << (other_index if apart > 0.0 else index)
            other_index = front.next_ahead
    for index in members(ahead | behind):
        sides = has_member(left, index), has_member(right, index)
        _compare_controls(heat, index, has_member(ahead, index), has_member(behind, index), sides[0], sides[1])
