"""Replay that stores each observation once, and forms n-step windows as it samples."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

_BATCHES_AT_ONCE = 16  # drawing one at a time from nine tables would cost a third of an update


class Rows(NamedTuple):
    """Consecutive steps of a batch of envs, as [time, env, ...].

    A row holds an observation, the action taken there and the reward for it. An episode's last observation has a
    row of its own, marked `final`, whose action and reward mean nothing. So are the rows of a car that then idles.
    """

    observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    final: np.ndarray
    terminal: np.ndarray  # final, and not merely because time ran out

    @classmethod
    def zeros(cls, length: int, envs: int, observation_size: int, action_size: int) -> Rows:
        return cls(
            observations=np.zeros((length, envs, observation_size), np.float32),
            actions=np.zeros((length, envs, action_size), np.float32),
            rewards=np.zeros((length, envs), np.float32),
            final=np.zeros((length, envs), bool),
            terminal=np.zeros((length, envs), bool),
        )


class Batch(NamedTuple):
    observations: np.ndarray
    actions: np.ndarray
    returns: np.ndarray  # Σₙ γⁿ r(t+n) over the window
    discounts: np.ndarray  # γ to the window's length, or 0 if it ends in termination
    next_observations: np.ndarray  # where the window ends
    following_observations: np.ndarray  # one step on


class Table:
    """A ring of the latest rows from one collector."""

    def __init__(self, storage: Rows, n_step: int, discount: float) -> None:
        self.rows = storage
        self.length, self.envs = storage.rewards.shape
        self.n_step = n_step
        self.written = 0
        self._powers = (discount ** np.arange(n_step + 1)).astype(np.float32)

    def __len__(self) -> int:
        """How many rows have a whole window after them."""
        return max(min(self.written, self.length) - self.n_step, 0) * self.envs

    def add(self, rows: Rows) -> None:
        count = len(rows.rewards)
        places = (self.written + np.arange(count)) % self.length
        for stored, new in zip(self.rows, rows, strict=True):
            stored[places[-self.length :]] = new[-self.length :]
        self.written += count

    def clear(self) -> None:
        self.written = 0

    def cut(self) -> None:
        """End every episode at the newest row, because the rows to come do not follow from it."""
        self.rows.final[(self.written - 1) % self.length] = True

    def sample(self, count: int, rng: np.random.Generator) -> Batch:
        oldest = max(self.written - self.length, 0)
        times, envs = np.empty(count, int), np.empty(count, int)
        missing = np.arange(count)
        while len(missing):
            times[missing], envs[missing] = np.divmod(rng.integers(len(self), size=len(missing)), self.envs)
            missing = missing[self.rows.final[(oldest + times[missing]) % self.length, envs[missing]]]
        return self.windows(oldest + times, envs)

    def windows(self, times: np.ndarray, envs: np.ndarray) -> Batch:
        """The windows that start at `times`, counted from the first row ever added."""
        rows = self.rows
        places = (times + np.arange(self.n_step + 1)[:, None]) % self.length  # [step in the window, sample]
        running = ~np.logical_or.accumulate(rows.final[places[:-1], envs])
        lengths = running.sum(0)
        ends = (times + lengths) % self.length
        return Batch(
            observations=rows.observations[places[0], envs],
            actions=rows.actions[places[0], envs],
            returns=self._powers[:-1] @ (rows.rewards[places[:-1], envs] * running),
            discounts=self._powers[lengths] * ~rows.terminal[ends, envs],
            next_observations=rows.observations[ends, envs],
            following_observations=rows.observations[places[1], envs],
        )


def sample_batches(
    tables: Sequence[Table], shares: Sequence[float], size: int, count: int, rng: np.random.Generator
) -> Iterator[Batch]:
    """`count` batches that each take from every table in proportion to its share. Empty tables are passed over."""
    edges = np.cumsum([share if len(table) else 0.0 for table, share in zip(tables, shares, strict=True)])
    # One random offset rounds all portions, so that they add up and none is biased.
    portions = np.diff(np.floor(edges / edges[-1] * size + rng.random()).astype(int), prepend=0)
    for done in range(0, count, _BATCHES_AT_ONCE):
        batches = min(count - done, _BATCHES_AT_ONCE)
        parts = [
            [field.reshape(batches, portion, *field.shape[1:]) for field in table.sample(batches * portion, rng)]
            for table, portion in zip(tables, portions, strict=True)
            if portion
        ]
        yield from map(Batch, *(np.concatenate(field, axis=1) for field in zip(*parts, strict=True)), strict=True)
