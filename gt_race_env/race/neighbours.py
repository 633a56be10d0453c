"""Which cars are near which. The solid cars form a ring in order round the lap, so no search visits the whole field."""

from gt_race_env.kernels.jit import Record, inline, kernel
from gt_race_env.kernels.lanes import anywhere, maximum, where
from gt_race_env.kernels.masks import has_member
from gt_race_env.kernels.maths import dot, norm
from gt_race_env.kernels.packs import Pack, load
from gt_race_env.physics.aero import WAKE_LENGTH, wake_strength
from gt_race_env.physics.constants import TICK
from gt_race_env.race.state import MAX_CARS, Heat, gap_to, is_solid
from gt_race_env.track.locate import Ribbon, gap_along

_WAKE_REACH = WAKE_LENGTH + 10.0  # m between centres
_FORCES_REACH = 0.25  # m by which a tick's forces can bring two cars closer


@kernel
def _link_ring(heat: Heat) -> None:
    race = heat.race
    for forwards in (True, False):
        nearest = -1
        for turn in range(2 * race.size):  # twice round, so that the first cars meet the last
            rank = turn if turn < race.size else turn - race.size
            index = race.by_s[race.size - 1 - rank if forwards else rank]
            if forwards:
                heat.cars[index].next_ahead = index if nearest < 0 else nearest
            else:
                heat.cars[index].next_behind = index if nearest < 0 else nearest
            nearest = index if has_member(race.solid, index) else nearest


@inline
def update_ring(heat: Heat) -> None:
    """Sort the cars by `s`, which seldom moves any, and link them again if anything has changed."""
    race, solid, moved = heat.race, 0, False
    for rank in range(race.size):
        index, slot = race.by_s[rank], rank
        solid |= int(is_solid(heat.cars[index])) << index
        while slot > 0 and heat.cars[race.by_s[slot - 1]].s > heat.cars[index].s:
            race.by_s[slot], race.by_s[slot - 1] = race.by_s[slot - 1], index
            slot, moved = slot - 1, True
    if moved or solid != race.solid:
        race.solid = solid
        _link_ring(heat)


@inline
def neighbours(heat: Heat, car: Record, behind: float, ahead: float) -> int:
    """The mask of the other solid cars within these metres of centre line."""
    found, index = 1 << car.number, car.next_ahead
    while not has_member(found, index) and 0.0 <= gap_to(heat, car, heat.cars[index]) <= ahead:
        found, index = found | 1 << index, heat.cars[index].next_ahead
    index = car.next_behind
    while not has_member(found, index) and -behind <= gap_to(heat, car, heat.cars[index]) <= 0.0:
        found, index = found | 1 << index, heat.cars[index].next_behind
    return found & ~(1 << car.number)


@inline
def feel_traffic(car: Pack, field: Pack, ribbon: Ribbon) -> None:
    """Find each car's slipstream, and whether it can reach a car ahead in a tick. `field` is its race's cars."""
    looking, leader = is_solid(car), car
    slipstream = near = 0.0 * car.s
    for _ in range(MAX_CARS):
        index = leader.next_ahead
        leader = field[index]
        gap = gap_along(ribbon, car.s, leader.s)
        looking = looking & ~(index == car.number) & (gap >= 0.0) & (gap < _WAKE_REACH)
        if not anywhere(looking):
            break
        slipstream = maximum(slipstream, where(looking & (gap > 0.0), wake_strength(car, leader), 0.0))
        apart = load(leader.position) - load(car.position)
        reach = car.radius + leader.radius + norm(load(leader.velocity) - load(car.velocity)) * TICK + _FORCES_REACH
        near = where(looking & (dot(apart, apart) < reach * reach), 1.0, near)
    car.slipstream, car.near_car = slipstream, near


@kernel
def relink(heat: Heat) -> None:
    """Bring the ring and the slipstreams up to date, after cars have been put on the track or taken off it."""
    update_ring(heat)
    for index in range(heat.race.size):
        feel_traffic(heat.cars[index], heat.cars, heat.ribbon)
