"""Bootstrap intervals."""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec
import numpy as np

RESAMPLES = 10_000


class Estimate(msgspec.Struct):
    value: float
    interval: tuple[float, float] | None  # 95%; None with a sample of one

    def __format__(self, style: str) -> str:
        bounds = f" [{self.interval[0]:{style}}, {self.interval[1]:{style}}]" if self.interval else ""
        return f"{self.value:{style}}{bounds}"


def estimate(statistic: Callable[..., Any], *samples: Sequence[float]) -> Estimate:
    """Return a `statistic` of the `samples` with its percentile bootstrap interval, which is the same each time.

    Each sample is resampled on its own, so several make a stratified bootstrap.
    """
    from scipy import stats  # slow to import

    arrays = [np.array(sample) for sample in samples]
    value = float(statistic(*arrays))
    if min(map(len, arrays)) < 2:
        return Estimate(value, None)
    low, high = stats.bootstrap(
        arrays, statistic, n_resamples=RESAMPLES, method="percentile", rng=0
    ).confidence_interval
    return Estimate(value, (float(low), float(high)))
