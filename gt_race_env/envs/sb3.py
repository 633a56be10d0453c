"""The Stable-Baselines3 vector env. Importing this module loads torch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvObs, VecEnvStepReturn

from gt_race_env import checks
from gt_race_env.core.options import BatchOptions
from gt_race_env.envs.slots import SlotAccess
from gt_race_env.errors import RaceError

_OBSERVATION_COPIES = 3  # this step's, the last's and the terminal ones


class SB3Races(SlotAccess, VecEnv):
    """Many races stepped in one call."""

    def __init__(self, options: BatchOptions) -> None:
        self._open(options, _OBSERVATION_COPIES)
        super().__init__(self.num_races * self.batch.driven, self.batch.observer.space(), self.batch.actions.space())
        self.metadata: dict[str, Any] = {**self.metadata, "render_fps": self.batch.options.decision_hz}

    def reset(self) -> VecEnvObs:
        by_race = self._options[:: self.batch.driven]
        shared = by_race.count(by_race[0]) == len(by_race)  # one dict may deal a list of tracks to the races
        transition = self._reset(self._seeds[0], by_race[0] if shared else by_race)
        self._reset_seeds()
        self._reset_options()
        self.reset_infos = self.batch.reporter.info_dicts(transition)
        return self.batch.reporter.observations(transition)

    def seed(self, seed: int | None = None) -> list[int]:
        """Seed the next reset, and return each slot's seed. Race `i` gets `seed + i`."""
        first = super().seed(seed)[0] or 0
        return [first + slot // self.batch.driven for slot in range(self.num_envs)]

    def set_options(self, options: list[dict] | dict | None = None) -> None:
        """Set the options of the next reset: one dict, or a list with one for each slot, the same within a race."""
        driven = self.batch.driven
        if isinstance(options, list):
            checks.one_each("options", options, self.num_envs, "slots")
            if any(each != options[slot - slot % driven] for slot, each in enumerate(options)):
                raise RaceError("The slots of one race must have the same reset options.")
        super().set_options(options)

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = self._read_actions(actions)

    def step_wait(self) -> VecEnvStepReturn:
        batch, reporter = self.batch, self.batch.reporter
        transition = batch.step(self._actions, renew=True)  # only a race whose start failed is still over
        infos, rewards = reporter.info_dicts(transition), transition.rewards.ravel().astype(np.float32)
        dones = (transition.infos["terminated"] | transition.infos["truncated"]).ravel()
        if len(slots := dones.nonzero()[0]):
            for slot, observation in zip(slots.tolist(), self._final_observations(transition, slots), strict=True):
                infos[slot]["terminal_observation"] = observation
                infos[slot]["TimeLimit.truncated"] = not transition.done.item(slot)
            slots = (transition.over[:, None] | transition.infos["respawn"]).ravel().nonzero()[0]
            batch.renew_at_once(transition)
            transition.infos["active"] = True
            for slot, info in zip(slots.tolist(), reporter.info_dicts(transition, slots), strict=True):
                self.reset_infos[slot] = info
        return reporter.observations(transition), rewards, dones, infos

    def render(self, mode: str | None = None) -> np.ndarray | None:
        """Return the first slot's view. Another `mode` than the env's is handled as in any `VecEnv`."""
        return self._picture() if mode in (None, self.render_mode) else super().render(mode)

    def get_images(self) -> Sequence[np.ndarray | None]:
        """Return the view that follows each slot's car."""
        return self._pictures() or [None] * self.num_envs

    def close(self) -> None:
        self.batch.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """Return an attribute for each of the slots in `indices`, which answers for its own race."""
        return self._get(attr_name, self._slots(indices))

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Set "max_cycles" for all slots. Anything else is refused, since it could not take effect."""
        self._set(attr_name, value, self._slots(indices))

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        """Call a method for each of the slots in `indices`, which answers for its own race."""
        return self._call(method_name, self._slots(indices), *args, **kwargs)

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._slots(indices)]

    def _slots(self, indices: VecEnvIndices) -> list[int]:
        slots = range(self.num_envs)
        return list(slots) if indices is None else [slots[index] for index in checks.as_list(indices)]
