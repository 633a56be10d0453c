"""The 60 Hz loop. It runs each race until its step is done, or until a tick needs PyBullet."""

import numpy as np

from gt_race_env.kernels.jit import Records, entry, inline, kernel
from gt_race_env.kernels.lanes import clamp, load, maximum, store
from gt_race_env.physics.aero import WAKE_LENGTH, wake_strength
from gt_race_env.physics.chassis import apply_forces, find_on_road, fly, set_controls
from gt_race_env.physics.constants import TICK, TICKS_PER_SECOND
from gt_race_env.physics.queue import WALL_BIT, ContactQueue, read_car
from gt_race_env.race.contacts import queue_contacts
from gt_race_env.race.recovery import ghost_pedal, is_clear, needs_recovery, recover
from gt_race_env.race.state import BOT_TICKS, MAX_ACTION_DELAY, RETIRED, RUNNING, Heat, World, gap_to, heat_of, is_solid
from gt_race_env.race.stewards import conduct, incidents, limits
from gt_race_env.race.timing import complete_lap, update_order, update_progress

_WAKE_REACH = WAKE_LENGTH + 10.0  # m between centres


@entry
def begin_step(world: World, actions: np.ndarray) -> bool:
    """Take the driven cars' actions and clear what is counted per step. Returns whether bots must decide."""
    bots_due = False
    for race_index in range(len(world.races)):
        race = world.races[race_index]
        race.event_count = 0
        bots_due |= race.bots_due
        race.ticks_left = 0 if race.over else race.ticks_per_step
        race.step += not race.over
        for index in range(race.size):
            car = world.cars[race_index, index]
            if index < race.driven:
                car.wanted_steering = clamp(actions[race_index, index, 0], -1.0, 1.0)
                car.wanted_pedal = clamp(actions[race_index, index, 1], -1.0, 1.0)
            car.was_racing, car.was_ghost = car.status == RUNNING and not race.over, car.ghost
            car.progress_before, car.laps_before, car.penalty_before = car.progress, car.laps, car.penalty
            car.went_off, car.unsporting, car.cars_hit = False, False, 0
            car.fair_progress = car.off_course_time = car.wall_time = 0.0
            car.wall_impact_speed = car.rear_end_impact = 0.0
    return bots_due


@kernel
def update_slipstream(heat: Heat) -> None:
    for index in range(heat.race.size):
        car, strongest = heat.cars[index], 0.0
        for leader_index in range(heat.race.size):
            leader = heat.cars[leader_index]
            if 0.0 < gap_to(heat, car, leader) < _WAKE_REACH and is_solid(leader) and is_solid(car):
                wake = wake_strength(car, heat.models[index], leader, heat.models[leader_index])
                strongest = maximum(strongest, wake)
        car.slipstream = strongest


@inline
def _push_cars(heat: Heat) -> None:
    """The first half of a tick: controls and forces."""
    race = heat.race
    for index in range(race.size):
        car, model = heat.cars[index], heat.models[index]
        if car.status != RUNNING:
            continue
        if (car.recovering or car.answers_for) and race.tick % BOT_TICKS == 0:
            incidents.check_effort(heat, index)
        steering, pedal = car.wanted_steering, car.wanted_pedal
        if race.action_delay > 0 and index < race.driven:
            ring = car.delayed_actions
            due, now = (race.tick + race.action_delay) % (MAX_ACTION_DELAY + 1), race.tick % (MAX_ACTION_DELAY + 1)
            ring[due, 0], ring[due, 1] = steering, pedal
            steering, pedal = ring[now, 0], ring[now, 1]
        set_controls(car, model, steering, ghost_pedal(heat, car, pedal) if car.ghost else pedal)
        apply_forces(car, model, heat.ribbon)


@inline
def _move_car(heat: Heat, index: int) -> None:
    car = heat.cars[index]
    if car.queue_row < 0:
        fly(car, heat.models[index])
    store(car.acceleration, (load(car.velocity) - load(car.previous_velocity)) * TICKS_PER_SECOND)
    previous_s = car.s
    find_on_road(car, heat.ribbon)
    gained = update_progress(heat, car, previous_s)
    off_course = conduct.is_off_course(car)
    if off_course or car.hit & WALL_BIT:
        limits.judge_track_limits(heat, index, gained)
    if gained < 0.0 or not off_course:
        car.fair_progress += gained
    if car.line_crossings > car.laps:
        complete_lap(heat, index, gained)
    if car.recovering or car.incident_with:
        incidents.follow_car(heat, index, gained)


@inline
def _finish_tick(heat: Heat) -> None:
    """The second half of a tick: motion and the rules."""
    race = heat.race
    race.tick += 1
    race.ticks_left -= 1
    for index in range(race.size):
        if heat.cars[index].status == RUNNING:
            _move_car(heat, index)
    for index in range(race.size):
        car = heat.cars[index]
        if car.hit & ~WALL_BIT:
            incidents.judge_car_contacts(heat, index)
    for index in range(race.size):
        car = heat.cars[index]
        if car.incident_with and race.tick % BOT_TICKS == 0:
            incidents.settle_incidents(heat, index, False)
        if car.status != RUNNING:
            continue
        if race.size > 1 and race.tick % BOT_TICKS == 0:
            conduct.note_conduct(heat, index)
        if needs_recovery(race, car):
            recover(heat, index)
        elif car.ghost:
            car.ghost = not is_clear(heat, index)
    if race.size > 1:
        update_slipstream(heat)


@inline
def bots_race_on(heat: Heat) -> bool:
    """Whether a race that is over for its driven cars still has bots to bring to the flag, for the classification."""
    running = False
    for index in range(heat.race.size):
        running |= heat.cars[index].status == RUNNING
    return running and heat.race.laps > 0 and heat.race.step < heat.race.max_steps


@inline
def _finish_step(heat: Heat) -> None:
    race, anyone_running = heat.race, False
    for index in range(race.driven):
        car = heat.cars[index]
        if car.status == RUNNING and (
            (race.retire_on_wall and car.wall_time > 0.0)
            or (race.retire_on_car and car.cars_hit != 0)
            or (race.retire_on_off_course and car.went_off)
        ):
            car.status, car.finish_time = RETIRED, race.tick * TICK
        anyone_running |= car.status == RUNNING
    race.over = not anyone_running or race.step >= race.max_steps
    if race.over and not bots_race_on(heat):
        for index in range(race.size):
            incidents.settle_incidents(heat, index, True)
    for index in range(race.size):
        limits.log_track_limits(heat, index)
    update_order(heat)


@entry
def advance(world: World, rows: Records, motion: np.ndarray, touched: np.ndarray) -> tuple[int, bool, int]:
    """Run every race as far as it can go.

    Returns the queued rows that PyBullet must solve, whether bots must decide, and how many events there have
    been in the step. Call it again after doing either; with neither, the step is done.
    """
    queue = ContactQueue(rows, motion, touched)
    # All results are read before any race can overwrite the queue.
    for race_index in range(len(world.races)):
        if world.races[race_index].waiting:
            for index in range(world.races[race_index].size):
                car = world.cars[race_index, index]
                if car.queue_row >= 0:
                    read_car(motion[car.queue_row], car)
                    car.hit = touched[car.queue_row]

    queued, bots_due, events = 0, False, 0
    for race_index in range(len(world.races)):
        heat = heat_of(world, race_index)
        race = heat.race
        while race.ticks_left > 0:
            if not race.waiting:
                if race.bots_due:
                    bots_due = True
                    break
                _push_cars(heat)
                before, queued = queued, queue_contacts(heat, queue, queued)
                if queued > before:
                    race.waiting = True
                    break
            race.waiting = False
            _finish_tick(heat)
            race.bots_due = race.has_bots and race.tick % BOT_TICKS == 0
            if race.ticks_left == 0:
                _finish_step(heat)
        events += race.event_count
    return queued, bots_due, events
