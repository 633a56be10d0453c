"""Many cars behind one Gymnasium env with tuple spaces, the form that EPyMARL and Mava take."""

import statistics
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from gt_race_env import checks
from gt_race_env.core.options import RENDER_MODES, Options, read_options
from gt_race_env.core.reporter import Transition
from gt_race_env.envs.common import RaceAccess
from gt_race_env.envs.parallel import ParallelRace
from gt_race_env.errors import RaceError


class TupleRace(RaceAccess, gymnasium.Env):
    """It takes the options of `parallel_env`, but its actions are discrete unless you ask for continuous ones."""

    metadata: dict[str, Any] = {"render_modes": list(RENDER_MODES), "render_fps": 10}  # noqa: RUF012

    def __init__(self, **options: Any) -> None:
        options = {"continuous_actions": False, **options, "keep_agents": True}
        self._parallel = race = ParallelRace(read_options(Options, **options))
        self.batch, self.n_agents = race.batch, len(race.possible_agents)
        self.metadata = self.metadata | {"render_fps": self.batch.options.decision_hz}
        self.observation_space = spaces.Tuple(race.observation_spaces.values())
        self.action_space = spaces.Tuple(race.action_spaces.values())
        self.state_space = race.state_space
        self._next_seed: int | None = None

    def seed(self, seed: int | None = None) -> None:
        """Seed the next reset, which is how both libraries do it."""
        self._next_seed = seed

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[tuple, dict[str, Any]]:
        transition, reporter = self._reset(self._next_seed if seed is None else seed, options), self.batch.reporter
        self._next_seed = None
        return tuple(reporter.each_observation(transition)), _team_info(reporter.info_dicts(transition), False)

    def step(self, actions: Sequence[Any]) -> tuple[tuple, Any, bool, bool, dict[str, Any]]:
        """Take an action for each car. Return their observations and rewards, and the race's flags and info."""
        agents = self._parallel.agents
        if not agents:
            self.batch.require_started()
            raise RuntimeError("The race is over. Call reset() to start another.")
        if not checks.is_list(actions) or len(actions) != self.n_agents:
            raise RaceError(f"step needs a list with an action for each of the {self.n_agents} cars, not {actions!r}.")
        outcome = self._parallel.step(dict(zip(agents, actions, strict=True)))
        observations, rewards, terminations, truncations, infos = (list(part.values()) for part in outcome)
        truncated = any(truncations)
        return tuple(observations), rewards, all(terminations), truncated, _team_info(infos, truncated)

    def builtin_actions(self, pace: Any = None) -> tuple[Any, ...]:
        """Return what the built-in driver would do now in each car.

        Args:
            pace: Its share of full speed, from 0.1 to 1: one number, or one for each car.
        """
        return tuple(self._parallel.builtin_actions(pace).values())

    def state(self) -> np.ndarray:
        """Return the state of every car as one flat array, for a centralised critic."""
        return self._parallel.state()

    def render(self) -> Any:
        return self._picture()

    def close(self) -> None:
        self.batch.close()

    def _adopt(self, transition: Transition) -> None:
        self._parallel._adopt(transition)


def _team_info(infos: list[dict[str, Any]], truncated: bool) -> dict[str, Any]:
    """EPyMARL adds up and logs each value, so each is one number. It bootstraps only if "episode_limit" is set."""
    return {key: statistics.fmean([info[key] for info in infos]) for key in infos[0]} | {"episode_limit": truncated}
