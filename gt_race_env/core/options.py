"""The options that every env takes. `docs/environments.md` explains each."""

import dataclasses
import difflib
from collections.abc import Mapping
from typing import Any

import numpy as np

from gt_race_env import checks
from gt_race_env.errors import RaceError
from gt_race_env.physics.constants import TICKS_PER_SECOND
from gt_race_env.race.starts import STARTS
from gt_race_env.race.state import MAX_ACTION_DELAY, MAX_CARS, RACE

RENDER_MODES = ("rgb_array", "human")
DECISION_RATES = tuple(rate for rate in range(1, TICKS_PER_SECOND + 1) if TICKS_PER_SECOND % rate == 0)
ENDINGS = ("wall", "car", "off_course")
MAX_LAPS = 10_000
MAX_CYCLES = 2**62


@dataclasses.dataclass(frozen=True)
class Options:
    num_cars: int = 8
    bots: int = 0
    track: Any = "lakeside"
    car: Any = "gt3"
    start: str = "grid"
    laps: int | None = 3
    max_cycles: int | None = None
    observation: Any = ("car", "course", "opponents")
    reward: Any = None
    decision_hz: int = 10
    render_mode: str | None = None
    shortcut: bool = True
    recovery: bool = True
    terminate_on: Any = ()
    bot_drivers: Any = None
    bot_population: Any = None
    scenario: Any = None
    restarts: Any = ()
    teams: Any = None
    team_reward: float = 0.0
    reward_options: Mapping[str, float] | None = None
    observation_options: Mapping[str, Any] | None = None
    observation_noise: float = 0.0
    action_delay: int = 0
    grip_scale: float = 1.0
    record: Any = None

    def __post_init__(self) -> None:
        checks.whole_number("num_cars", self.num_cars, 1, MAX_CARS)
        checks.whole_number("bots", self.bots, 0, MAX_CARS - 1)
        if self.num_cars + self.bots > MAX_CARS:
            raise RaceError(f"num_cars + bots is {self.num_cars + self.bots}, but a race holds at most {MAX_CARS}.")
        checks.choice("start", self.start, STARTS)
        if self.laps is not None:
            checks.whole_number("laps", self.laps, 1, MAX_LAPS)
        check_max_cycles(self.max_cycles)
        if callable(self.reward):
            raise RaceError("reward takes a function as a term with a weight: reward={function: weight}.")
        checks.choice("decision_hz", self.decision_hz, DECISION_RATES)
        checks.choice("render_mode", self.render_mode, (None, *RENDER_MODES))
        checks.flag("shortcut", self.shortcut)
        checks.flag("recovery", self.recovery)
        for ending in self._endings():
            checks.choice("terminate_on entry", ending, ENDINGS)
        if checks.number("team_reward", self.team_reward, 0, 1) and self.teams is None:
            raise RaceError("team_reward needs teams: a team's name or number for each car.")
        checks.number("observation_noise", self.observation_noise, 0, 10)
        checks.whole_number("action_delay", self.action_delay, 0, MAX_ACTION_DELAY)
        checks.number("grip_scale", self.grip_scale, 0.2, 2)

    def rules(self) -> np.ndarray:
        """A RACE array of one, with the fields that these options settle."""
        rules = np.zeros(1, RACE)
        rules["driven"], rules["laps"] = self.num_cars, self.laps or 0
        rules["ticks_per_step"], rules["action_delay"] = TICKS_PER_SECOND // self.decision_hz, self.action_delay
        rules["shortcut"], rules["recovery"] = self.shortcut, self.recovery
        for ending in self._endings():
            rules[f"retire_on_{ending}"] = True
        return rules

    def _endings(self) -> list[str]:
        return [] if self.terminate_on is None else checks.as_list(self.terminate_on)


class UnknownOptionError(TypeError, RaceError):
    """A TypeError as any unknown keyword is, and a ValueError as any other bad option is."""


OPTION_NAMES = tuple(field.name for field in dataclasses.fields(Options))
TRAINING_DEFAULTS = {"num_cars": 1, "start": "spread", "laps": None}


def check_max_cycles(max_cycles: int | None) -> None:
    if max_cycles is not None:
        checks.whole_number("max_cycles", max_cycles, 1, MAX_CYCLES)


def read_options(given: Mapping[str, Any], *own_options: str) -> Options:
    """`own_options` names those that the adapter has already taken, for the error message."""
    names = (*own_options, *OPTION_NAMES)
    for name in given:
        if name not in OPTION_NAMES:
            guess = "".join(f" Did you mean {close!r}?" for close in difflib.get_close_matches(name, names, n=1))
            raise UnknownOptionError(f"Unknown option {name!r}.{guess} The options are: {', '.join(names)}.")
    return Options(**given)


def read_teams(teams: Any, count: int) -> list[str | int] | None:
    if teams is None:
        return None
    labels = [label.item() if isinstance(label, np.generic) else label for label in checks.as_list(teams)]
    if len(labels) != count or not all(isinstance(label, str | int) for label in labels):
        raise RaceError(f"teams must list a team's name or number for each of the {count} cars and bots: {teams!r}.")
    return labels
