"""What all adapters offer beyond their library's interface."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gt_race_env import checks
from gt_race_env.core.batch import RaceBatch, Snapshot
from gt_race_env.core.monitor import Pictures
from gt_race_env.core.options import Options, Reward
from gt_race_env.core.reporter import Transition
from gt_race_env.core.reset_options import ResetRequest
from gt_race_env.errors import RaceError
from gt_race_env.race.placements import PLACEMENT_KEYS
from gt_race_env.race.results import describe
from gt_race_env.race.telemetry import Telemetry
from gt_race_env.task.custom import CustomGroup
from gt_race_env.task.groups.top_down import TopDownGroup
from gt_race_env.track.ribbon import Track

_INSTEAD = {
    "track": 'call reset(options={"track": ...})',
    "restarts": "call set_restarts(...)",
    "reward": "call set_reward(...)",
    "bot_population": "call set_opponents(...)",
}


def refusal(name: str) -> RaceError:
    instead = _INSTEAD.get(name, f"make another env with {name}=...")
    return RaceError(f"{name} cannot be assigned. To change it, {instead}.")


def shows[Class: type](kind: type[Options]) -> Callable[[Class], Class]:
    """Give an env class a read-only attribute for each option that it has no other for.

    Assigning to one would otherwise read back, and change nothing.
    """

    def read_only(name: str) -> property:
        def read(env: RaceAccess) -> Any:
            return getattr(env.batch.options, name)

        def assign(env: RaceAccess, value: Any) -> None:
            if value is not read(env):  # libraries' constructors assign render_mode the value that it has
                raise refusal(name)

        return property(read, assign, doc=f"The option `{name}` that the env was made with.")

    def decorate(env_class: Class) -> Class:
        for field in dataclasses.fields(kind):
            if not hasattr(env_class, field.name):
                setattr(env_class, field.name, read_only(field.name))
        return env_class

    return decorate


@shows(Options)
class RaceAccess:
    """Questions about the races. Where there are several, `race` picks one."""

    batch: RaceBatch
    _np_random_seed: int | None = None  # Gymnasium's record of the latest seed

    @property
    def np_random(self) -> np.random.Generator:
        """The generator from which the first race draws its starts, its bots and its noise."""
        return self.batch.generators[0]

    @np_random.setter
    def np_random(self, random: np.random.Generator) -> None:
        self.batch.set_generator(random)
        self._np_random_seed = -1

    _np_random: Any = np_random  # where Gymnasium's own code looks for it

    @property
    def track(self) -> Track:
        """The first race's circuit."""
        return self.batch.simulation.track_of(0)

    @track.setter
    def track(self, track: Track) -> None:
        raise refusal("track")

    @property
    def tracks(self) -> tuple[Track, ...]:
        """Each race's circuit."""
        return tuple(self.batch.simulation.tracks)

    @property
    def par_time(self) -> float:
        """The reference lap, in seconds, of the first car on the first race's circuit."""
        return self.batch.par_time(0)

    @property
    def par_times(self) -> tuple[float, ...]:
        """The first car's reference lap in each race, in seconds."""
        return tuple(map(self.batch.par_time, range(self.batch.num_races)))

    @property
    def car_names(self) -> list[str]:
        """The driven cars, then the bots."""
        return list(self.batch.names)

    @car_names.setter
    def car_names(self, names: list[str]) -> None:
        raise refusal("car_names")

    @property
    def scenario_names(self) -> tuple[str, ...]:
        """What the `scenario` number in an info stands for."""
        return self.batch.mix.names

    @property
    def observation_layout(self) -> dict[str, slice]:
        """Where each feature lies in the flat observation."""
        return dict(self.batch.observer.layout)

    @property
    def observation_spec(self) -> dict[str, Any]:
        """The options that give another env the same observations, your own functions included."""
        groups = self.batch.observer.groups.items()
        return {
            "observation": [group.function if isinstance(group, CustomGroup) else name for name, group in groups],
            "observation_options": self.batch.observer.options(),
            "decision_hz": int(self.batch.options.decision_hz),
        }

    @property
    def max_cycles(self) -> int:
        """Steps until the first race is truncated. Assign None for the default."""
        return self.batch.step_limit(0)

    @max_cycles.setter
    def max_cycles(self, max_cycles: int | None) -> None:
        self.batch.set_max_cycles(max_cycles)

    def telemetry(self) -> dict[str, np.ndarray]:
        """Return unscaled arrays with cars on the first axis: race by race, the driven cars and then the bots."""
        return dict(Telemetry(self.batch.world))

    def car_masks(self) -> np.ndarray:
        """Return which pixels of each driven car's `top_down` image show each car, by slot and then car."""
        group = self.batch.observer.groups.get("top_down")
        if not isinstance(group, TopDownGroup):
            raise RaceError('car_masks needs the "top_down" image. Add it to observation.')
        masks = group.masks(self.batch.world, np.arange(self.batch.driven))
        return masks.reshape(-1, *masks.shape[2:])

    def results(self, race: int = 0) -> list[dict[str, Any]]:
        """Return the classification after penalties, the winner first.

        Args:
            race: The index of the race.
        """
        return self.batch.results(self._race(race))

    def events(self, race: int = 0) -> list[dict[str, Any]]:
        """Return the laps, stewards' verdicts and recoveries so far, in order.

        Args:
            race: The index of the race.
        """
        return [describe(event, self.batch.names) for event in self.batch.reported(self._race(race)).log]

    def placements(self, race: int = 0) -> list[dict[str, float]]:
        """Return where the cars are now, in the form that `reset(options={"cars": ...})` and `restarts` take.

        Args:
            race: The index of the race.
        """
        telemetry = Telemetry(self.batch.world.part(self._race(race), race + 1))
        columns, progress = {key: telemetry[key] for key in PLACEMENT_KEYS}, telemetry["progress"]
        columns["s"] = np.where(progress < 0, progress, columns["s"])  # a car on the grid has a whole lap to do
        table = np.column_stack(list(columns.values()))[telemetry["present"]]
        return [dict(zip(PLACEMENT_KEYS, row, strict=True)) for row in table.tolist()]

    def retire(self, car: str, race: int = 0) -> None:
        """Take a car off the track, unless it has left already. The next step reports it as `terminate_on` would.

        Args:
            car: One of `car_names`.
            race: The index of its race.
        """
        self.batch.retire(self._race(race), self.batch.names.index(checks.choice("car", car, self.batch.names)))

    def set_restarts(self, restarts: list[list[dict[str, float]]]) -> None:
        """Replace the situations from which the "restart" scenario draws, from each race's next start.

        Args:
            restarts: The situations, each as `placements()` returns it.
        """
        self.batch.set_restarts(restarts)

    def set_opponents(self, population: Sequence[Any], weights: Sequence[float] | None = None) -> None:
        """Replace the drivers from which each bot draws, from each race's next start.

        Args:
            population: Any drivers: paces, styles, policies, or callables from a batch of observations to actions.
            weights: How often each is drawn, in proportion. By default they are drawn evenly.
        """
        self.batch.set_opponents(population, weights)

    def set_reward(self, reward: Reward, reward_by_team: Mapping[str | int, Reward] | None = None) -> None:
        """Replace the reward from the next step. The weights that `vary` draws stay drawn.

        Args:
            reward: A preset's name or `{term: weight}`, as the option takes.
            reward_by_team: The rewards of the teams for which it differs.
        """
        self.batch.set_reward(reward, reward_by_team)

    def conditions(self, race: int = 0) -> dict[str, Any]:
        """Return what a race drew for each key of `vary`.

        Args:
            race: The index of the race.
        """
        return self.batch.conditions(self._race(race))

    def recordings(self) -> list[Path]:
        """Return the files that the `record` option has written, one for each episode, complete up to now."""
        return [] if self.batch.monitor is None else self.batch.monitor.recordings()

    def snapshot(self) -> Snapshot:
        """Return everything that the future depends on. It can be restored any number of times."""
        return self.batch.snapshot()

    def restore(self, snapshot: Snapshot) -> None:
        """Go back to an earlier moment.

        Args:
            snapshot: What `snapshot()` returned, in this env or in one with the same options.
        """
        self.batch.restore(snapshot)
        self._adopt(self.batch.observe())

    def _adopt(self, transition: Transition) -> None:
        """Bring the adapter's own state into line with races that have just been reset or restored."""

    def _reset(self, seed: Any, options: ResetRequest) -> Transition:
        transition = self.batch.reset(seed, options)
        if seed is not None:
            self._np_random_seed = -1 if checks.is_list(seed) else int(seed)
        self._adopt(transition)
        return transition

    def _picture(self) -> np.ndarray | None:
        pictures = self._pictures()
        return None if pictures is None else pictures[0]

    def _pictures(self) -> Pictures | None:
        if self.batch.monitor is None or self.batch.options.render_mode is None:
            raise RaceError('This env has no render_mode. Make it with render_mode="rgb_array" or "human".')
        self.batch.require_started()
        return self.batch.monitor.render()

    def _race(self, race: int) -> int:
        return checks.whole_number("race", race, 0, self.batch.num_races - 1)
