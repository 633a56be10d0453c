"""What all adapters offer beyond their library's interface."""

from pathlib import Path
from typing import Any

import numpy as np

from gt_race_env import checks
from gt_race_env.core.batch import RaceBatch, Snapshot
from gt_race_env.core.reporter import Transition
from gt_race_env.errors import RaceError
from gt_race_env.race.results import describe
from gt_race_env.race.starts import PLACEMENT_KEYS
from gt_race_env.race.telemetry import Telemetry
from gt_race_env.task.custom import CustomGroup
from gt_race_env.task.groups.top_down import TopDownGroup
from gt_race_env.track.ribbon import Track


class RaceAccess:
    """Questions about the races. Where there are several, `race` picks one."""

    batch: RaceBatch

    @property
    def track(self) -> Track:
        """The first race's circuit."""
        return self.batch.simulation.tracks[0]

    @property
    def tracks(self) -> tuple[Track, ...]:
        """Each race's circuit."""
        return tuple(self.batch.simulation.tracks)

    @property
    def par_time(self) -> float:
        """The reference lap, in seconds, of the first car on the first race's circuit."""
        return self.batch.par_time(self.track)

    @property
    def par_times(self) -> tuple[float, ...]:
        """The first car's reference lap in each race, in seconds."""
        return tuple(map(self.batch.par_time, self.tracks))

    @property
    def car_names(self) -> list[str]:
        """The driven cars, then the bots."""
        return list(self.batch.names)

    @property
    def scenario_names(self) -> tuple[str, ...]:
        """What the `scenario` number in an info stands for."""
        return self.batch.starter.scenario_names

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
        return self.batch.step_limit(self.track)

    @max_cycles.setter
    def max_cycles(self, max_cycles: int | None) -> None:
        self.batch.set_max_cycles(max_cycles)

    def telemetry(self) -> dict[str, np.ndarray]:
        """Unscaled arrays with cars on the first axis: race by race, the driven cars and then the bots."""
        return dict(Telemetry(self.batch.world))

    def car_masks(self) -> np.ndarray:
        """For evaluation: which pixels of each driven car's `top_down` image show each car, by slot and then car."""
        group = self.batch.observer.groups.get("top_down")
        if not isinstance(group, TopDownGroup):
            raise RaceError('car_masks needs the "top_down" image. Add it to observation.')
        masks = group.masks(self.batch.world, np.arange(self.batch.driven))
        return masks.reshape(-1, *masks.shape[2:])

    def results(self, race: int = 0) -> list[dict[str, Any]]:
        """The classification after penalties, the winner first."""
        return self.batch.results(self._race(race))

    def events(self, race: int = 0) -> list[dict[str, Any]]:
        """The laps, stewards' verdicts and recoveries so far, in order."""
        return [describe(event, self.batch.names) for event in self.batch.reported(self._race(race)).log]

    def placements(self, race: int = 0) -> list[dict[str, float]]:
        """Where the cars are now, in the form that `reset(options={"cars": ...})` and `restarts` take."""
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
        """Replace the situations from which the "restart" scenario draws."""
        self.batch.set_restarts(restarts)

    def recordings(self) -> list[Path]:
        """The files that the `record` option has written, one for each episode, complete up to now."""
        return [] if self.batch.monitor is None else self.batch.monitor.recordings()

    def snapshot(self) -> Snapshot:
        """Everything that the future depends on. It can be restored any number of times."""
        return self.batch.snapshot()

    def restore(self, snapshot: Snapshot) -> None:
        """Go back to a snapshot of this env, or of one with the same options."""
        self.batch.restore(snapshot)
        self._adopt(self.batch.observe())

    def _adopt(self, transition: Transition) -> None:
        """Bring the adapter's own state into line with races that have just been reset or restored."""

    def _render(self) -> np.ndarray | None:
        if self.batch.monitor is None or self.batch.options.render_mode is None:
            raise RaceError('This env has no render_mode. Make it with render_mode="rgb_array" or "human".')
        self.batch.require_started()
        return self.batch.monitor.render()

    def _race(self, race: int) -> int:
        return checks.whole_number("race", race, 0, self.batch.num_races - 1)
