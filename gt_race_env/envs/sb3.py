"""The Stable-Baselines3 vector env. Importing this module loads torch."""

from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvObs, VecEnvStepReturn

from gt_race_env.core.actions import action_space
from gt_race_env.envs.slots import SlotAccess
from gt_race_env.errors import RaceError


class SB3Races(SlotAccess, VecEnv):
    """Many races stepped in one call."""

    def __init__(self, num_races: int = 1, num_threads: int = 1, **options: Any) -> None:
        self._open(num_races, num_threads, options)
        self.render_mode = self.batch.options.render_mode
        super().__init__(self.num_races * self.batch.driven, self.batch.observer.space(), action_space())
        self.metadata: dict[str, Any] = {**self.metadata, "render_fps": self.batch.options.decision_hz}

    def reset(self) -> VecEnvObs:
        transition = self.batch.reset(self._seeds[0], self._options[0])
        self._reset_seeds()
        self._reset_options()
        self.reset_infos = self.batch.reporter.info_dicts(transition)
        return self.batch.reporter.observations(transition)

    def set_options(self, options: list[dict] | dict | None = None) -> None:
        if isinstance(options, list) and any(each != options[0] for each in options):
            raise RaceError("All races take the same reset options. Pass one dict.")
        super().set_options(options)

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = self._read_actions(actions)

    def step_wait(self) -> VecEnvStepReturn:
        batch, reporter = self.batch, self.batch.reporter
        transition = batch.step(self._actions)
        infos, rewards = reporter.info_dicts(transition), transition.rewards.ravel().astype(np.float32)
        dones = transition.over.repeat(batch.driven)
        if races := transition.over.nonzero()[0].tolist():
            for slot, observation in self._final_observations(transition, dones).items():
                infos[slot]["terminal_observation"] = observation
                infos[slot]["TimeLimit.truncated"] = not transition.done.item(slot)
            batch.restart_at_once(races, transition)
        return reporter.observations(transition), rewards, dones, infos

    def render(self, mode: str | None = None) -> np.ndarray | None:
        """The first race."""
        return self._render()

    def get_images(self) -> list[np.ndarray | None]:
        return [self._render()]

    def close(self) -> None:
        self.batch.close()

    # The slots are not separate envs, so each of these answers for the batch, once for each slot asked about.

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name)] * len(list(self._get_indices(indices)))

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        setattr(self, attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        return [getattr(self, method_name)(*args, **kwargs)] * len(list(self._get_indices(indices)))

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]
