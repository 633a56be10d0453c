"""Letting the built-in driver cope with actions that arrive late, or that are held for long."""

import numpy as np

from gt_race_env.core.options import MAX_CYCLES
from gt_race_env.physics.constants import TICKS_PER_SECOND
from gt_race_env.race.simulation import Simulation

_MOST_LAG = 5  # ticks from a decision to the middle of its effect; with more, the `road` car weaves off the road
_CORRECTION_TICKS = 3  # between the driver's decisions in a rehearsal
_MOST_PACE = {1: 0.7, 2: 0.9}  # by decision_hz, since one action cannot follow a whole corner at the limit


def rehearsed_actions(simulation: Simulation, paces: np.ndarray) -> np.ndarray:
    """Return the built-in driver's action for each driven car, by race.

    With much lag, the races are run on until the action would arrive, and the driver then drives the step with frequent
    corrections. The action is the mean of its controls, and the races are put back as they were.
    """
    races, at_once = simulation.world.races, simulation.builtin_actions(paces)
    hold, delays = races["ticks_per_step"].item(0), races["action_delay"]
    if hold / 2 + delays.item(delays.argmax()) <= _MOST_LAG:  # argmax is quicker than max
        return at_once
    lagging, paces = hold / 2 + delays > _MOST_LAG, np.minimum(paces, _MOST_PACE.get(TICKS_PER_SECOND // hold, 1.0))
    present = simulation.copies(np.arange(len(races)))
    try:
        races["max_steps"] = MAX_CYCLES
        _advance(simulation, delays, np.zeros_like(at_once))  # only the actions that are on their way arrive
        races["action_delay"] = 0
        controls = [simulation.builtin_actions(paces)]
        for _ in range(hold // _CORRECTION_TICKS - 1):
            _advance(simulation, _CORRECTION_TICKS, controls[-1])
            controls.append(simulation.builtin_actions(paces))
        return np.where(lagging[:, None, None], np.mean(controls, axis=0), at_once)
    finally:
        simulation.copy_in(list(present.values()))


def _advance(simulation: Simulation, ticks: int | np.ndarray, actions: np.ndarray) -> None:
    simulation.world.races["ticks_per_step"] = ticks
    for stepper in simulation.steppers:
        stepper.step(actions[stepper.races])
