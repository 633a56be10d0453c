"""Progress, laps, the chequered flag and the order on the road."""

from gt_race_env.kernels.jit import Record, inline, kernel
from gt_race_env.kernels.masks import members
from gt_race_env.physics.constants import TICK
from gt_race_env.race.neighbours import neighbours
from gt_race_env.race.state import FINISHED, LAP, LISTED_OPPONENTS, Heat, gap_to, log_event

SIGHT_AHEAD = 75.0  # m along the centre line within which opponents are listed
SIGHT_BEHIND = 20.0


@inline
def update_progress(heat: Heat, car: Record) -> float:
    """Bring the car's progress up to its place on the ribbon, and return the metres gained."""
    length = heat.ribbon.length
    previous_s = car.progress - car.line_crossings * length
    if car.s - previous_s < -0.5 * length:
        car.line_crossings += 1
    elif car.s - previous_s > 0.5 * length:
        car.line_crossings -= 1
    previous, car.progress = car.progress, car.line_crossings * length + car.s
    return car.progress - previous


@kernel
def complete_lap(heat: Heat, index: int, gained: float) -> None:
    car = heat.cars[index]
    crossing = (heat.race.tick - car.s / gained) * TICK
    car.laps += 1
    car.last_lap_time, car.last_lap_valid = crossing - car.lap_start, car.lap_valid
    car.lap_start, car.lap_valid = crossing, True
    event = log_event(heat, LAP, index, -1, car.last_lap_time)
    event.time, event.valid = crossing, car.last_lap_valid
    if car.laps == heat.race.laps:
        car.status, car.finish_time = FINISHED, crossing


@inline
def _leads(car: Record, other: Record) -> bool:
    finished = car.status == FINISHED and other.status == FINISHED
    lead = other.finish_time - car.finish_time if finished else car.progress - other.progress
    return lead > 0.0 or (lead == 0.0 and car.number < other.number)


@inline
def _list_by_distance(heat: Heat, car: Record, listed: Record, newcomer: int, distance: float) -> None:
    for rank in range(LISTED_OPPONENTS):
        if listed[rank] < 0:
            listed[rank] = newcomer
            return
        listed_distance = abs(gap_to(heat, car, heat.cars[listed[rank]]))
        if distance < listed_distance:
            listed[rank], newcomer, distance = newcomer, listed[rank], listed_distance


@inline
def update_order(heat: Heat) -> None:
    """Each car's place, and its nearest opponents ahead and behind."""
    order = heat.race.by_place
    for rank in range(1, heat.race.size):
        index, slot = order[rank], rank
        while slot > 0 and _leads(heat.cars[index], heat.cars[order[slot - 1]]):
            order[slot], order[slot - 1] = order[slot - 1], index
            slot -= 1
    for rank in range(heat.race.size):
        car = heat.cars[order[rank]]
        car.place = rank + 1
        for slot in range(LISTED_OPPONENTS):
            car.ahead[slot] = car.behind[slot] = -1
        for other_index in members(neighbours(heat, car, SIGHT_BEHIND, SIGHT_AHEAD)):
            gap = gap_to(heat, car, heat.cars[other_index])
            _list_by_distance(heat, car, car.ahead if gap >= 0.0 else car.behind, other_index, abs(gap))
