"""The benchmark suite, its submissions and its leaderboard. `docs/leaderboard.md` has the rules."""

from gt_race_env.benchmark.evaluation import evaluate
from gt_race_env.benchmark.scorecard import Scorecard, load_scorecard, ranks
from gt_race_env.benchmark.statistics import Estimate, estimate
from gt_race_env.benchmark.suite import SUITE_VERSION
from gt_race_env.core.drivers import Driver

__all__ = ["SUITE_VERSION", "Driver", "Estimate", "Scorecard", "estimate", "evaluate", "load_scorecard", "ranks"]
