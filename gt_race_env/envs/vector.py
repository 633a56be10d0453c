"""The Gymnasium vector env."""

import inspect
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from gt_race_env import checks
from gt_race_env.core.options import RENDER_MODES, VectorOptions, takes
from gt_race_env.core.reporter import Transition
from gt_race_env.core.reset_options import ResetRequest
from gt_race_env.envs.common import shows
from gt_race_env.envs.single import gymnasium_options
from gt_race_env.envs.slots import SlotAccess
from gt_race_env.errors import RaceError

_MODES = {mode.value: mode for mode in AutoresetMode}
_OBSERVATION_COPIES = 7  # this step's, the last's, the final ones, and four in the bounds of the batched space


@shows(VectorOptions)
class VectorRaces(SlotAccess, VectorEnv):
    """Many races stepped in one call."""

    metadata: dict[str, Any] = {"render_modes": list(RENDER_MODES), "autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(self, options: VectorOptions) -> None:
        given = getattr(options.autoreset_mode, "value", options.autoreset_mode)
        mode = _MODES[checks.choice("autoreset_mode", given, _MODES)]
        self._open(options, _OBSERVATION_COPIES)
        self.metadata = self.metadata | {"autoreset_mode": mode, "render_fps": self.batch.options.decision_hz}
        self.num_envs = self.num_races * self.batch.driven
        self.single_observation_space = self.batch.observer.space()
        self.single_action_space = self.batch.actions.space()
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._same_step, self._autoreset = mode is AutoresetMode.SAME_STEP, mode is not AutoresetMode.DISABLED
        keys = self.batch.reporter.info_keys
        self._keys = (*keys, *(f"_{key}" for key in keys))  # each value, then the mask of the slots that have it
        self._full_masks = np.ones((len(keys), self.num_envs), bool)
        self._ended: list[int] = []  # the races to start again on the next step

    def reset(self, *, seed: Any = None, options: ResetRequest = None) -> tuple[Any, dict[str, Any]]:
        """Start every race, and return the observations and the infos by slot.

        Args:
            seed: Race `i` is seeded with `seed + i`, or with its entry in a list. With None, the generators go on.
            options: A dict with any of "cars", "grid" and "track", or a list with one for each race. With
                `autoreset_mode="Disabled"`, `{"reset_mask": mask}` starts only the races whose slots are true.
        """
        if isinstance(options, dict) and "reset_mask" in options:
            return self._reset_some(seed, **options)
        transition = self._reset(seed, options)
        return self.batch.reporter.observations(transition), self._infos(transition, self._full_masks.copy())

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        """Drive for one step, and return the observations, rewards, terminations, truncations and infos by slot.

        Args:
            actions: By slot, or by race and car: the steering (positive is left) and pedal (negative brakes), or the
                number of a discrete action.
        """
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
        """Return a sequence with the view that follows each slot's car, or None with `render_mode="human"`."""
        return self._pictures()

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Call a method for each slot, or read an attribute, as Gymnasium's own vector envs do.

        Args:
            name: The method or attribute. Each slot answers for its own race.
            *args: The method's arguments.
            **kwargs: Its keyword arguments.
        """
        if name.endswith("_wrapper_attr") or inspect.ismethod(getattr(self, name)):
            return tuple(self._call(name, range(self.num_envs), *args, **kwargs))
        return tuple(self._get(name, range(self.num_envs)))

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """Return `call(name)`."""
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Set an attribute of every slot.

        Args:
            name: Only "max_cycles" can be set.
            values: One value, or a list with the same value for each slot.
        """
        if name == "max_cycles":
            values, *others = checks.one_each(name, values, self.num_envs, "slots")
            if any(other != values for other in others):
                raise RaceError("max_cycles is for the whole batch, so give every slot the same value.")
        self._set(name, values, range(self.num_envs))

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


@takes(VectorOptions)
def vector_env(options: VectorOptions) -> VectorRaces:
    """Make a Gymnasium `VectorEnv` of many races, with a slot for each driven car, race by race."""
    return VectorRaces(options)


def make_vec(num_envs: int = 1, max_episode_steps: int | None = None, **options: Any) -> VectorRaces:
    """Make the env that `gymnasium.make_vec` returns."""
    return vector_env(num_envs, **gymnasium_options(options, max_episode_steps))
