"""Running races to their end with any drivers, and timing laps. `docs/environments.md` has examples."""

from gt_race_env.race.results import Race
from gt_race_env.running.runner import Step, drive, run_races
from gt_race_env.running.time_trial import TimeTrial, time_trial_score, time_trials

__all__ = ["Race", "Step", "TimeTrial", "drive", "run_races", "time_trial_score", "time_trials"]
