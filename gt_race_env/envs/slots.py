"""What the two batched envs share: one slot for each driven car, race by race."""

import copy
from typing import Any

import numpy as np

from gt_race_env.core.actions import read_slot_actions
from gt_race_env.core.batch import RaceBatch
from gt_race_env.core.options import TRAINING_DEFAULTS, read_options
from gt_race_env.core.reporter import Transition
from gt_race_env.envs.common import RaceAccess


class SlotAccess(RaceAccess):
    def _open(self, num_races: int, num_threads: int, options: dict[str, Any], *own_options: str) -> None:
        checked = read_options(TRAINING_DEFAULTS | options, "num_races", "num_threads", *own_options)
        self.batch = RaceBatch(checked, num_races, num_threads)
        self.num_races = self.batch.num_races

    def builtin_actions(self, pace: Any = None) -> np.ndarray:
        """What the built-in driver would do in each slot. `pace` is one number, or one per driven car of a race."""
        return self.batch.builtin_actions(pace).reshape(-1, 2)

    def _read_actions(self, actions: Any) -> np.ndarray:
        self.batch.require_started()
        return read_slot_actions(actions, self.num_races, self.batch.driven)

    def _final_observations(self, transition: Transition, ended: np.ndarray) -> dict[int, Any]:
        """A copy of what each slot that has ended sees, by slot."""
        each = self.batch.reporter.each_observation(transition)
        return {slot: copy.deepcopy(each[slot]) for slot in ended.nonzero()[0].tolist()}
