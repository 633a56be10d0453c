"""The Gymnasium vector env."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from gt_race_env import checks
from gt_race_env.core.actions import action_space
from gt_race_env.core.options import RENDER_MODES
from gt_race_env.core.reporter import Transition
from gt_race_env.core.reset_options import ResetRequest
from gt_race_env.envs.slots import SlotAccess
from gt_race_env.errors import RaceError

_MODES = {mode.value: mode for mode in AutoresetMode}


class VectorRaces(SlotAccess, VectorEnv):
    """Many races stepped in one call."""

    metadata: dict[str, Any] = {"render_modes": list(RENDER_MODES), "autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self,
        num_races: int = 1,
        num_threads: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **options: Any,
    ) -> None:
        mode = _MODES[checks.choice("autoreset_mode", getattr(autoreset_mode, "value", autoreset_mode), _MODES)]
        self._open(num_races, num_threads, options, "autoreset_mode")
        self.metadata = self.metadata | {"autoreset_mode": mode, "render_fps": self.batch.options.decision_hz}
        self.render_mode = self.batch.options.render_mode
        self.num_envs = self.num_races * self.batch.driven
        self.single_observation_space = self.batch.observer.space()
        self.single_action_space = action_space()
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._same_step, self._autoreset = mode is AutoresetMode.SAME_STEP, mode is not AutoresetMode.DISABLED
        keys = self.batch.reporter.info_keys
        self._keys = (*keys, *(f"_{key}" for key in keys))  # each value, then the mask of the slots that have it
        self._full_masks = np.ones((len(keys), self.num_envs), bool)
        self._ended: list[int] = []  # the races to start again on the next step

    def reset(self, *, seed: Any = None, options: ResetRequest = None) -> tuple[Any, dict[str, Any]]:
        if isinstance(options, dict) and "reset_mask" in options:
            return self._reset_some(seed, **options)
        transition = self.batch.reset(seed, options)
        super().reset(seed=None if seed is None or checks.is_list(seed) else int(seed))
        self._adopt(transition)
        return self.batch.reporter.observations(transition), self._infos(transition, self._full_masks.copy())

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        batch = self.batch
        transition = batch.step(self._read_actions(actions))
        if self._ended:
            batch.restart(self._ended, transition)
        self._adopt(transition)
        rewards, ended, final = transition.rewards.flatten(), transition.over.repeat(batch.driven), {}
        terminations = ended & transition.done.ravel()
        if self._same_step and self._ended:
            final = self._final_infos(transition, ended)
            batch.restart_at_once(self._ended, transition)
            self._ended = []
        infos = self._infos(transition, self._full_masks.copy())
        infos.update(final)
        return batch.reporter.observations(transition), rewards, terminations, ended ^ terminations, infos

    def render(self) -> Any:
        """The first race, as a tuple of one frame."""
        frame = self._render()
        return None if frame is None else (frame,)

    def close_extras(self, **kwargs: Any) -> None:
        self.batch.close()

    def _adopt(self, transition: Transition) -> None:
        self._ended = transition.over.nonzero()[0].tolist() if self._autoreset else []

    def _reset_some(self, seed: Any, reset_mask: Any, **others: Any) -> tuple[Any, dict[str, Any]]:
        if self._autoreset or seed is not None or others:
            raise RaceError('reset_mask needs autoreset_mode="Disabled", and takes no seed or other option.')
        mask = np.asarray(reset_mask, bool)
        if mask.shape != (self.num_envs,) or (mask != mask[:: self.batch.driven].repeat(self.batch.driven)).any():
            raise RaceError(f"reset_mask needs a bool for each of the {self.num_envs} slots, the same within a race.")
        transition = self.batch.observe()
        self.batch.restart(mask[:: self.batch.driven].nonzero()[0].tolist(), transition)
        return self.batch.reporter.observations(transition), self._infos(transition, self._full_masks & mask)

    def _infos(self, transition: Transition, masks: np.ndarray) -> dict[str, Any]:
        return dict(zip(self._keys, (*self.batch.reporter.info_columns(transition), *masks), strict=True))

    def _final_infos(self, transition: Transition, ended: np.ndarray) -> dict[str, Any]:
        """Laid out as Gymnasium's own vector envs do, which its wrappers rely on."""
        observations = np.full(self.num_envs, None, object)
        for slot, observation in self._final_observations(transition, ended).items():
            observations[slot] = observation
        infos = self._infos(transition, self._full_masks & ended)
        return {"final_obs": observations, "_final_obs": ended.copy(), "final_info": infos, "_final_info": ended.copy()}


def vector_env(num_races: int = 1, **options: Any) -> VectorRaces:
    """A Gymnasium `VectorEnv` with a slot for each driven car. It also takes `num_threads` and `autoreset_mode`."""
    return VectorRaces(num_races, **options)


def make_vec(num_envs: int = 1, max_episode_steps: int | None = None, **options: Any) -> VectorRaces:
    """What `gymnasium.make_vec` calls."""
    if options.get("num_cars", 1) != 1:
        raise RaceError("A Gymnasium env drives one car. Add others with bots, or use gt_race_env.vector_env.")
    options.setdefault("max_cycles", max_episode_steps)
    return VectorRaces(num_envs, **options)
