"""Finishing a race after its driven cars have left it."""

import contextlib
from collections.abc import Sequence

import numpy as np

from gt_race_env.core.bots import Bots
from gt_race_env.physics.car import Car
from gt_race_env.race.simulation import RaceCopy, Simulation
from gt_race_env.race.state import RUNNING


def run_out(race: RaceCopy, cars: Sequence[Car], names: list[str], bots: Bots) -> RaceCopy:
    """A copy in which the bots have taken the flag, since a penalty can put a car behind one that it led there."""
    rules = race.race[0]
    if not (rules["over"] and rules["laps"] and (race.cars["status"][0, rules["driven"] :] == RUNNING).any()):
        return race
    with contextlib.closing(Simulation([race.track], cars, names)) as simulation:
        simulation.copy_in({0: race})
        (stepper,), world = simulation.steppers, simulation.world
        idle = np.zeros((1, rules["driven"], 2), np.float32)
        while world.races["step"][0] < rules["max_steps"] and (world.cars["status"] == RUNNING).any():
            world.races["over"] = False
            bots.drive(world)
            stepper.step(idle)
        return simulation.copy_out(0)
