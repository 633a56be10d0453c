"""How a policy did in an evaluation, and under which conditions."""

from typing import Any

import msgspec

# An evaluation sets its own field, starts and endings, and neither records nor draws.
FIELD_OPTIONS = ("num_cars", "bots", "bot_drivers", "bot_population")
_FOR_TRAINING = {*FIELD_OPTIONS, "scenario", "restarts", "teams", "team_reward", "start", "laps", "max_cycles"}
_FOR_TRAINING |= {"terminate_on", "record", "render_mode", "respawn", "vary", "continuous_actions", "car_names"}
_FOR_TRAINING |= {"reward_by_team", "zero_sum"}
# These belong to the method, or else to the circuit and the car, which par tells apart however they are spelt.
_NOT_CONDITIONS = ("observation", "observation_options", "decision_hz", "reward", "reward_options", "num_threads")
_CLEAN = {"num_cars": 1, "bots": 0, "observation_noise": 0, "action_delay": 0, "grip_scale": 1}
_CLEAN |= {"shortcut": True, "recovery": True}


class Result(msgspec.Struct, kw_only=True):
    """How a policy did without exploration noise. Only a circuit has laps."""

    score: float  # on a circuit: the mean time-trial score, as on the leaderboard; elsewhere the return
    mean_return: float
    episodes: int
    par_time: float | None = None  # s
    finished_laps: int | None = None
    valid_laps: int | None = None
    lap_time: float | None = None  # s, the mean of the valid laps
    lap_time_std: float | None = None  # s
    races: int | None = None  # from the back of the grid; if there were any, the score is the mean of places gained
    race_laps: int | None = None
    faults: float | None = None  # at-fault contacts in a race
    task: str | None = None  # the named task whose own score this is

    def beats(self, other: Result) -> bool:
        return (self.score, self.mean_return) > (other.score, other.mean_return)

    def __str__(self) -> str:
        if self.task:
            return f"score {self.score:.3f} on {self.task}, return {self.mean_return:.1f}"
        if not self.races:
            return self._alone()
        return f"{self._alone()}; {self.score:+.1f} places and {self.faults:.2f} faults in {self.race_laps}-lap races"

    def _alone(self) -> str:
        if self.par_time is None:
            return f"return {self.mean_return:.1f}"
        if self.lap_time is None:
            return f"no valid lap, return {self.mean_return:.0f}"
        over_par = self.lap_time / self.par_time - 1
        return f"lap {self.lap_time:.2f} s (par {over_par:+.1%}), {self.valid_laps}/{self.episodes} valid"


class Standings(msgspec.Struct):
    """How drivers fared in duels against one another."""

    names: list[str]
    wins: list[list[float]]  # the share of its duels against each column that each row won
    ratings: list[float]  # Elo, with a mean of 0
    races: int  # between each pair

    def __str__(self) -> str:
        width = max(map(len, self.names))
        lines = [f"{'':{width + 3}} {'Elo':>5}" + "".join(f"{number:5}" for number in range(1, len(self.names) + 1))]
        for number, (name, rating, wins) in enumerate(zip(self.names, self.ratings, self.wins, strict=True)):
            shares = "".join("    -" if other == number else f"{share:5.0%}" for other, share in enumerate(wins))
            lines.append(f"{number + 1:2} {name:{width}} {rating:+5.0f}{shares}")
        return "\n".join([f"Each row's wins, in {self.races} duels against each column:", *lines])


def evaluation_options(training: dict[str, Any]) -> dict[str, Any]:
    """Return the env options for evaluating what was trained with these. Every car is the first of any list."""
    options = {name: value for name, value in training.items() if name not in _FOR_TRAINING}
    lists = [name for name in ("car", "mass_scale", "power_scale") if isinstance(options.get(name), list | tuple)]
    return options | {name: options[name][0] for name in lists}


def conditions(training: dict[str, Any], env_version: int) -> dict[str, Any]:
    """Return the env options that made a run's test unlike a clean one, such as noise and delay."""
    options = evaluation_options(training)
    if env_version == 0:  # laps were then timed among the other cars
        options |= {name: training[name] for name in FIELD_OPTIONS if name in training}
    ignored = (*_NOT_CONDITIONS, "track", "car")
    return {name: value for name, value in options.items() if name not in ignored and value != _CLEAN.get(name)}
