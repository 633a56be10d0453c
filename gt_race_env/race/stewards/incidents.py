"""Incidents. One lasts from the first touch until both cars are racing again, and then the time gained is given back.

Blame can be mistaken, so little hangs on it: whoever is not the victim of a fault keeps no time from a contact.
"""

import math

from gt_race_env.kernels.jit import Record, inline, kernel
from gt_race_env.kernels.lanes import clamp, maximum, minimum
from gt_race_env.kernels.masks import has_member, members, with_member
from gt_race_env.kernels.maths import dot, norm
from gt_race_env.kernels.packs import load
from gt_race_env.physics.constants import TICK, TICKS_PER_SECOND
from gt_race_env.physics.queue import WALL_BIT
from gt_race_env.race.driver import drive
from gt_race_env.race.neighbours import neighbours
from gt_race_env.race.state import (
    BRAKE_TEST,
    FINISHED,
    KNOCKED_OFF,
    RACING_INCIDENT,
    RUNNING,
    TIME_GAINED,
    Heat,
    gap_to,
    log_event,
    model_of,
    plan_at,
)
from gt_race_env.race.stewards.care import was_careless
from gt_race_env.race.stewards.conduct import (
    NOTE_TIME,
    has_lost_control,
    has_spun,
    is_braking_too_hard,
    is_off_course,
    pace_of,
)
from gt_race_env.race.stewards.limits import end_excuse
from gt_race_env.race.stewards.verdicts import NOBODY, Verdict, is_in_curve, verdict_on

CONTACT_PENALTY = 5.0  # s, and as much again if the other car spins or goes off
_LEAST_GAIN = 0.05  # s; less is not worth giving back
_LEAST_CLAIM = 1e-3  # s, so that every claim has a share

_SAME_CONTACT = TICKS_PER_SECOND  # touches less than this apart get one verdict
_AFTERMATH = 3 * TICKS_PER_SECOND  # after a touch, in which a spin is put down to it
_LONGEST_AFTERMATH = 7 * TICKS_PER_SECOND
_NEAR = 40.0  # m
_HELD_UP, _ALONGSIDE = 150.0, 5.0  # m behind a contact, and ahead of it, within which a car is held up by it
_REJOINING = 6 * TICKS_PER_SECOND  # under control after a spin, in which a second mishap belongs to the first
_LONGEST_INCIDENT = 45 * TICKS_PER_SECOND  # after the last touch
_LONGEST_RUN_UP = 20 * TICKS_PER_SECOND  # under control, to get back up to speed
_RACING_PACE = 0.88  # of par speed; a car that has this and is off full throttle is choosing its own speed
_CHOSEN_PACE = 0.92  # of par speed; such a car loses no time down to this, or a slow one would be paid for it
_FULL_THROTTLE = 0.95
_PACE_REGAINED = 0.98  # of the pace before the incident

# A car must try to race on. The built-in driver's controls show what that takes.
_LEEWAY = 0.3  # of full steering or pedal
_STRAYING_PER_KNOCK = 0.2  # s at full steering beyond that, which each m/s of knock explains
_MOST_STRAYING = 1.5  # s
_LEAST_THROTTLE = 0.1
_MOST_IDLING = 1.5  # s off the throttle where the built-in driver is on it
_REJOIN_ACCELERATION = 4.5  # m/s²
_REJOIN_TIME = 1.5  # s to leave the run-off
_TURN_ROUND_TIME = 4.0  # s


@kernel
def _prompt_rejoin(heat: Heat, car: Record) -> float:
    """The seconds that a car would yet lose in getting back up to speed."""
    missing = clamp(minimum(car.pace_before, 1.0) - pace_of(heat, car), 0.0, 1.0)
    run_up = missing * missing * plan_at(heat, car, car.station).par_speed / (2.0 * _REJOIN_ACCELERATION)
    return run_up + (_TURN_ROUND_TIME if has_spun(heat, car) else _REJOIN_TIME * is_off_course(car))


@kernel
def _team_of(heat: Heat, car: Record) -> int:
    """The mask of this car and its team-mates."""
    team = 0
    for index in range(heat.race.size):
        team |= int(heat.cars[index].team == car.team) << index
    return team


@kernel
def _forget_settled(heat: Heat, car: Record) -> None:
    """Keep incidents that are over out of the account of one that this car is entering."""
    team, in_incident = _team_of(heat, car), False
    for mate in members(team):
        in_incident |= heat.cars[mate].incident_with != 0
    for index in range(heat.race.size):
        each = heat.cars[index]
        forgotten = 1 << car.number if in_incident else team
        each.answered_for = each.answers_for | (0 if has_member(forgotten, index) else each.answered_for & ~forgotten)
        each.careless_with &= each.answered_for


@kernel
def _involve(heat: Heat, car: Record) -> None:
    """Start following a car, or start again after a new verdict."""
    if not car.recovering:
        _forget_settled(heat, car)
        car.excused, car.lost_before_excuse = True, car.time_lost
        car.pace_before = 0.0
        for pace in car.trail_pace:
            car.pace_before = maximum(car.pace_before, pace)
        car.knock = car.straying = car.rushing = car.idling = 0.0
        car.upset = car.gave_up = False
        # A car that was crashing anyway cannot make another pay for it.
        car.claim_limit = car.time_claimed if has_spun(heat, car) or car.hit & WALL_BIT != 0 else math.inf
    for culprit in members(car.culprits):  # what follows this contact is not the doing of a much earlier one
        car.culprits = with_member(car.culprits, culprit, heat.race.tick - car.contact_tick[culprit] <= _AFTERMATH)
    car.recovering, car.touch_tick, car.control_tick = True, heat.race.tick, heat.race.tick


@inline
def _answer_for(heat: Heat, index: int, other_index: int) -> None:
    car, other = heat.cars[index], heat.cars[other_index]
    if not has_member(car.answers_for, other_index):
        car.answers_for |= 1 << other_index
        car.answered_for |= 1 << other_index
        car.claimed_before[other_index], car.lost_before[other_index] = other.time_claimed, car.time_lost
    car.incident_with |= 1 << other_index
    other.incident_with |= 1 << index


@kernel
def _answer_for_team_mates(heat: Heat, index: int, other_index: int) -> None:
    """The other car's team-mates that are close behind are held up as well, though nothing touches them."""
    other = heat.cars[other_index]
    for mate_index in members(neighbours(heat, other, _HELD_UP, _ALONGSIDE)):
        mate = heat.cars[mate_index]
        if mate.team == other.team and mate.team != heat.cars[index].team:
            if not mate.recovering:
                _involve(heat, mate)
            _answer_for(heat, index, mate_index)


@inline
def _was_knocked(heat: Heat, car: Record) -> bool:
    """Whether a contact that was not its fault has only just shoved this car, or has put it out of control."""
    just_touched = heat.race.tick - car.touch_tick < _SAME_CONTACT
    return car.excused and car.knock > 0.0 and not car.gave_up and (car.upset or just_touched)


@inline
def _pass_on_liability(heat: Heat, knocked_index: int, struck_index: int) -> bool:
    """Whoever is at fault for a knocked car answers for what it hits. Returns whether any third car is.

    If it hits a team-mate, so does whoever was merely careless in the knock.
    """
    found, mates = False, heat.cars[knocked_index].team == heat.cars[struck_index].team
    for index in range(heat.race.size):
        car = heat.cars[index]
        at_fault = has_member(car.at_fault_with, knocked_index)
        careless = has_member(car.answers_for & car.careless_with, knocked_index)
        if index != struck_index and (at_fault or (mates and careless)):
            _answer_for(heat, index, struck_index)
            car.at_fault_with |= int(at_fault) << struck_index
            found |= at_fault
    return found


@kernel
def _penalise(heat: Heat, kind: int, index: int, other_index: int) -> None:
    car, other = heat.cars[index], heat.cars[other_index]
    car.faults += 1
    car.penalty += CONTACT_PENALTY
    car.excused = False
    car.at_fault_with |= 1 << other_index
    car.unsporting_with |= 1 << other_index
    other.culprits = with_member(other.culprits, index, not has_lost_control(heat, other))
    log_event(heat, kind, index, other_index, CONTACT_PENALTY)


@kernel
def _close_earlier_claims(heat: Heat, index: int, other_index: int) -> None:
    """A car that has come through an earlier contact cannot send third cars the bill for this one."""
    car = heat.cars[index]
    if not car.upset and heat.race.tick - car.touch_tick > _AFTERMATH:
        for third in members(car.incident_with & ~(1 << other_index)):
            _give_back(heat, third, index)


@kernel
def _share_incident(heat: Heat, index: int, other_index: int, knocked: bool) -> None:
    """Settle one car's part in a racing incident."""
    car, other = heat.cars[index], heat.cars[other_index]
    careless = was_careless(heat, car)
    _answer_for(heat, index, other_index)
    _answer_for_team_mates(heat, index, other_index)
    car.careless_with |= int(careless) << other_index
    if careless and car.team == other.team and not knocked:
        car.excused = False  # or team-mates could tap each other for the freedom of the run-off


@kernel
def _judge_contact(heat: Heat, front_index: int, rear_index: int) -> None:
    verdict = verdict_on(heat, front_index, rear_index)
    if verdict.culprit != NOBODY:
        accused, other_index = heat.cars[verdict.culprit], front_index + rear_index - verdict.culprit
        provoked = has_member(heat.cars[other_index].answers_for, verdict.culprit) and not accused.gave_up
        careful = verdict.kind != BRAKE_TEST and not was_careless(heat, accused)  # `check_braking` holds it to that
        if careful or provoked or _was_knocked(heat, accused):
            verdict = Verdict(RACING_INCIDENT, NOBODY)
    knocked = _was_knocked(heat, heat.cars[front_index]), _was_knocked(heat, heat.cars[rear_index])
    _close_earlier_claims(heat, front_index, rear_index)
    _close_earlier_claims(heat, rear_index, front_index)
    _involve(heat, heat.cars[front_index])
    _involve(heat, heat.cars[rear_index])
    caused_by_others = False
    if verdict.culprit == NOBODY and knocked[0]:
        caused_by_others |= _pass_on_liability(heat, front_index, rear_index)
    if verdict.culprit == NOBODY and knocked[1]:
        caused_by_others |= _pass_on_liability(heat, rear_index, front_index)
    shared_in_curve = verdict.culprit == NOBODY and is_in_curve(heat, heat.cars[front_index])
    for index, other_index in ((front_index, rear_index), (rear_index, front_index)):
        car = heat.cars[index]
        car.unsporting_with = with_member(car.unsporting_with, other_index, shared_in_curve)
        if verdict.culprit == NOBODY and not caused_by_others:
            _share_incident(heat, index, other_index, knocked[0] if index == front_index else knocked[1])
        elif verdict.culprit == index:
            _answer_for(heat, index, other_index)
            _answer_for_team_mates(heat, index, other_index)
    if verdict.culprit == NOBODY:
        log_event(heat, RACING_INCIDENT, rear_index, front_index, 0.0)
    else:
        _penalise(heat, verdict.kind, verdict.culprit, front_index + rear_index - verdict.culprit)


@inline
def _knock_of(heat: Heat, index: int) -> float:
    """The m/s by which this tick's contacts changed the velocity of the car's ends."""
    car = heat.cars[index]
    turned = abs(car.angular_velocity[2] - car.impact_yaw_rate) * model_of(heat, index).half_size[0]
    return norm(load(car.velocity) - load(car.impact_velocity)) + turned


@kernel
def judge_car_contacts(heat: Heat, index: int) -> None:
    """Deal with the cars that this one hit in the tick. Called for each car in order, once all have moved."""
    car, tick = heat.cars[index], heat.race.tick
    for other_index in members(car.hit & ~WALL_BIT):
        other = heat.cars[other_index]
        gap = gap_to(heat, car, other)
        if other_index > index and tick - car.contact_tick[other_index] > _SAME_CONTACT:
            front, rear = (other_index, index) if gap > 0.0 else (index, other_index)
            _judge_contact(heat, front, rear)
        car.contact_tick[other_index] = tick
        car.unsporting |= has_member(car.unsporting_with, other_index)
        if gap > 0.0 and not has_member(car.cars_hit, other_index):
            closing = load(car.impact_velocity) - load(other.impact_velocity)
            car.rear_end_impact += dot(closing, closing)
        car.cars_hit |= 1 << other_index
    car.touch_tick = tick
    car.knock += _knock_of(heat, index)
    if car.gave_up and not car.upset and not has_lost_control(heat, car):
        # Or a tap would be enough to strip a driver with a style of its own of all protection from the next blow.
        car.gave_up, car.idling, car.claim_limit, car.excused = False, 0.0, math.inf, car.at_fault_with == 0


@inline
def _prolong_aftermath(heat: Heat, car: Record) -> None:
    """A car that goes on driving wildly near one that it touched still answers for what happens to that one."""
    tick = heat.race.tick
    for other_index in members(car.answers_for):
        other = heat.cars[other_index]
        recent = tick - car.contact_tick[other_index] < _LONGEST_AFTERMATH
        if recent and abs(gap_to(heat, car, other)) < _NEAR:
            other.touch_tick = tick


@inline
def _allow_for_slide(heat: Heat, index: int) -> None:
    """The aftermath of a touch goes on while the car is still sliding from it."""
    car, tick = heat.cars[index], heat.race.tick
    if abs(car.lateral_slip[2]) > model_of(heat, index).peak_slip_angle[2] and tick - car.touch_tick <= _AFTERMATH:
        for other_index in members(car.incident_with):
            if tick - car.contact_tick[other_index] < _LONGEST_AFTERMATH:
                car.touch_tick = max(car.touch_tick, tick - _SAME_CONTACT)


@kernel
def check_effort(heat: Heat, index: int) -> None:
    """Close the claim of a recovering car that steers off or lingers, at what a prompt rejoin would lose."""
    car = heat.cars[index]
    steering, pedal = drive(heat, index, car.driver.pace)
    astray = car.wanted_steering - steering
    if car.upset or abs(astray) > _LEEWAY or abs(car.wanted_pedal - pedal) > 2.0 * _LEEWAY:
        _prolong_aftermath(heat, car)
    if car.gave_up or not car.recovering:
        return
    _allow_for_slide(heat, index)
    car.straying += (astray - clamp(astray, -_LEEWAY, _LEEWAY)) * NOTE_TIME
    car.idling += NOTE_TIME * (pedal > 2.0 * _LEAST_THROTTLE and car.wanted_pedal < _LEAST_THROTTLE)
    car.rushing += maximum(car.wanted_pedal - pedal - _LEEWAY, 0.0) * NOTE_TIME * (pedal < 0.0)
    wilful = abs(car.straying) + car.rushing > minimum(_STRAYING_PER_KNOCK * car.knock, _MOST_STRAYING)
    if wilful or car.idling > _MOST_IDLING:
        car.gave_up = True
        car.claim_limit = minimum(car.claim_limit, car.time_claimed + car.upset * _prompt_rejoin(heat, car))
        if not car.upset:
            car.culprits, car.excused = 0, False


@kernel
def check_braking(heat: Heat, index: int) -> None:
    """Note a brake test, unless the built-in driver would brake about as hard: it may have seen a hazard."""
    car = heat.cars[index]
    if is_braking_too_hard(heat, index) and car.wanted_pedal < drive(heat, index, car.driver.pace)[1] - _LEEWAY:
        car.brake_test_tick = heat.race.tick


@inline
def _note_upset(heat: Heat, index: int) -> None:
    """Double the penalty of those who hit this car, now that it has spun or gone off."""
    car = heat.cars[index]
    car.upset = True
    for culprit in members(car.culprits):
        heat.cars[culprit].penalty += CONTACT_PENALTY
        log_event(heat, KNOCKED_OFF, culprit, index, CONTACT_PENALTY)
    car.culprits = 0


@inline
def _is_racing_again(heat: Heat, car: Record) -> bool:
    tick = heat.race.tick
    if tick - car.touch_tick < _AFTERMATH or tick - car.control_tick < (_REJOINING if car.upset else _AFTERMATH):
        return False
    pace, pace_before = pace_of(heat, car), clamp(car.pace_before, _RACING_PACE if car.upset else 0.0, 1.0)
    up_to_speed = pace >= _PACE_REGAINED * pace_before or (pace >= _RACING_PACE and car.throttle < _FULL_THROTTLE)
    return up_to_speed or car.gave_up or tick - car.control_tick > _LONGEST_RUN_UP


@kernel
def follow_car(heat: Heat, index: int, gained: float) -> None:
    """Count the time that a car in an incident lost in this tick, against par, and see whether it has recovered."""
    car, tick = heat.cars[index], heat.race.tick
    out_of_control = has_lost_control(heat, car) or car.ghost
    pace = gained / (TICK * plan_at(heat, car, car.station).par_speed)
    hindered = car.recovering and (out_of_control or car.throttle >= _FULL_THROTTLE)
    lost = TICK * ((1.0 if hindered else clamp(pace, _CHOSEN_PACE, 1.0)) - pace)
    car.time_lost += lost
    if not car.recovering:
        return
    if out_of_control and not car.upset and tick - car.touch_tick > _AFTERMATH:
        car.recovering = False  # too late to be the contact's doing
    else:
        car.time_claimed = minimum(car.time_claimed + lost, car.claim_limit)
    if out_of_control and car.recovering:
        car.control_tick = tick
        if not car.gave_up:
            _note_upset(heat, index)
    if tick - car.touch_tick > _AFTERMATH:
        car.culprits = 0
    over = not car.recovering or car.status != RUNNING or tick - car.touch_tick > _LONGEST_INCIDENT
    if over or _is_racing_again(heat, car):
        car.recovering, car.culprits = False, 0
        end_excuse(car)


@inline
def _is_claiming(car: Record) -> bool:
    return car.recovering and car.time_claimed < car.claim_limit


@kernel
def _claim_on(heat: Heat, car: Record, other_index: int) -> float:
    """The seconds of another car's loss that this one answers for. Team-mates that both do share it."""
    other, debtors = heat.cars[other_index], 0
    claim = other.time_claimed - car.claimed_before[other_index]
    if _is_claiming(other) and other.status != FINISHED:
        claim += minimum(_prompt_rejoin(heat, other), other.claim_limit - other.time_claimed)
    for each in members(_team_of(heat, car)):
        debtors += has_member(heat.cars[each].answered_for, other_index)
    return maximum(claim / max(debtors, 1), _LEAST_CLAIM)


@kernel
def _loss_to(heat: Heat, index: int, rivals: int) -> float:
    """The seconds that a car has lost in its incidents with the cars of one team."""
    car, loss = heat.cars[index], 0.0
    if car.answered_for & rivals == 0:
        for rival in members(rivals):
            if has_member(heat.cars[rival].answered_for, index):
                loss += _claim_on(heat, heat.cars[rival], index)
        return loss
    lost_before = math.inf
    for rival in members(car.answered_for & rivals):
        lost_before = minimum(lost_before, car.lost_before[rival])
    loss = car.time_lost - lost_before
    return loss + _prompt_rejoin(heat, car) if car.recovering and car.status != FINISHED else loss


@kernel
def _time_gained(heat: Heat, index: int, other_index: int) -> float:
    """What one car owes another, with a prompt rejoin assumed of any that has not recovered.

    It is this pair's share of what the one team gained on the other, or one car could be spent on stopping two.
    """
    car, other = heat.cars[index], heat.cars[other_index]
    if not has_member(car.answers_for, other_index) or car.team == other.team:
        return 0.0
    rivals, claims, losses = _team_of(heat, other), 0.0, 0.0
    for each in members(_team_of(heat, car)):
        losses += _loss_to(heat, each, rivals)
        for rival in members(heat.cars[each].answered_for & rivals):
            claims += _claim_on(heat, heat.cars[each], rival)
    gained = (claims - losses) * _claim_on(heat, car, other_index) / claims
    return gained if gained >= _LEAST_GAIN else 0.0


@kernel
def time_owed(heat: Heat, index: int) -> float:
    """The seconds that a car is likely to give back in the incidents that are still open."""
    owed = 0.0
    for other_index in members(heat.cars[index].answers_for):
        owed += _time_gained(heat, index, other_index)
    return owed


@kernel
def _give_back(heat: Heat, index: int, other_index: int) -> None:
    car, gained = heat.cars[index], _time_gained(heat, index, other_index)
    if gained > 0.0:
        car.penalty += gained
        log_event(heat, TIME_GAINED, index, other_index, gained)
    car.answers_for = with_member(car.answers_for, other_index, False)
    car.at_fault_with = with_member(car.at_fault_with, other_index, False)


@inline
def _is_awaited(car: Record) -> bool:
    return car.recovering and car.status == RUNNING


@kernel
def settle_incidents(heat: Heat, index: int, race_is_cut_short: bool) -> None:
    """Close this car's incidents in which neither car is still recovering."""
    car = heat.cars[index]
    for other_index in members(car.incident_with):
        other = heat.cars[other_index]
        touching = heat.race.tick - car.contact_tick[other_index] <= _SAME_CONTACT
        waiting = touching or _is_awaited(car) or _is_awaited(other)
        if race_is_cut_short or not waiting:
            _give_back(heat, index, other_index)
            car.incident_with = with_member(car.incident_with, other_index, False)
