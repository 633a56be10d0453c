"""The close-quarters scene: a few slow cars at the start line, under a camera fixed to the track."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

import gt_race_env
from gt_race_baselines.world_model.settings import SceneSettings

IMAGE_SIZE = 64  # pixels
DECISION_HZ = 4  # slow enough for one action to move a car by a visible amount
EPISODE_STEPS = 7
_VIEW = {"top_down_size": IMAGE_SIZE, "top_down_metres": 32.0, "top_down_centre": 0.0, "top_down_antialias": True}
_BOTS = [{"style": "follower", "pace": pace} for pace in (0.1, 0.12, 0.14)]  # they yield to nobody
_STARTS = {"s": (-12.0, 1.0), "offset": (-3.5, 3.5), "speed": (3.0, 9.0), "heading": (-0.25, 0.25)}  # m, m, m/s, rad
_CLEARANCE = (5.1, 3.1)  # m along or across the road; two cars that far apart cannot overlap at those headings
_STARTS_PER_EPISODE = 8  # the env draws with replacement, so this makes a repeat rare
_HELD_OUT_SEED = 2**31  # seeds for exploring lie below 2³⁰

Choose = Callable[[int, np.ndarray], np.ndarray]  # from the step's number and the images, to actions


class Episodes(NamedTuple):
    """By time, then episode. The model sees only the first two."""

    images: np.ndarray  # uint8, by channel, row and column
    actions: np.ndarray
    contacts: np.ndarray  # whether the driven car touched another during the step
    owners: np.ndarray  # of each pixel: 0 for no car, 1 for the driven car, then the bots


def as_floats(images: np.ndarray, device: torch.device) -> Tensor:
    """Return uint8 `images` on `device`, as the model takes them: from 0 to 1."""
    return torch.from_numpy(images).to(device).float().div_(255)


class Scene:
    """`count` episodes at a time. A seed and the actions fix them."""

    def __init__(self, settings: SceneSettings, count: int) -> None:
        self.cars, self.count = settings.cars, count
        self.env: Any = gt_race_env.vector_env(
            count,
            track=settings.track,
            bots=settings.cars - 1,
            bot_population=_BOTS,
            scenario="restart",
            restarts=_draw_starts(self.cars, 1, np.random.default_rng(0)),
            observation="top_down",
            observation_options=_VIEW,
            decision_hz=DECISION_HZ,
            recovery=False,
        )

    def __enter__(self) -> Scene:
        return self

    def __exit__(self, *error: object) -> None:
        self.env.close()

    def play(self, seed: int, choose: Choose) -> Episodes:
        self.env.set_restarts(_draw_starts(self.cars, _STARTS_PER_EPISODE * self.count, np.random.default_rng(seed)))
        images, owners = [_images(self.env.reset(seed=seed)[0])], [self._owners()]
        actions, contacts = [], []
        for step in range(EPISODE_STEPS):
            actions.append(choose(step, images[-1]).astype(np.float32))
            observations, *_, infos = self.env.step(actions[-1])
            images.append(_images(observations))
            contacts.append(infos["car_contact"])
            owners.append(self._owners())
        return Episodes(*map(np.stack, (images, actions, contacts, owners)))

    def repeat(self, seed: int, actions: np.ndarray) -> Episodes:
        return self.play(seed, lambda step, _: actions[step])

    def wander(self, seed: int) -> Episodes:
        """With uniformly random actions."""
        shape = (EPISODE_STEPS, *self.env.action_space.shape)
        return self.repeat(seed, np.random.default_rng([seed, 1]).uniform(-1, 1, shape))

    def outcomes(self, alternatives: np.ndarray) -> np.ndarray:
        """The images that each of these sets of actions would lead to. The races stay as they are."""
        snapshot, images = self.env.snapshot(), []
        for actions in alternatives:
            images.append(_images(self.env.step(actions)[0]))
            self.env.restore(snapshot)
        return np.stack(images)

    def _owners(self) -> np.ndarray:
        numbers = np.arange(1, self.cars + 1, dtype=np.uint8)
        return (self.env.car_masks() * numbers[:, None, None]).max(1)


def held_out_episodes(settings: SceneSettings, count: int) -> Episodes:
    """Return `count` episodes of the scene with random actions. They are the same for every run."""
    with Scene(settings, count) as scene:
        return scene.wander(_HELD_OUT_SEED)


def _images(observations: dict[str, np.ndarray]) -> np.ndarray:
    return np.ascontiguousarray(observations["top_down"].transpose(0, 3, 1, 2))


def _draw_starts(cars: int, count: int, rng: np.random.Generator) -> list[list[dict[str, float]]]:
    low, high = np.transpose(list(_STARTS.values()))
    first, second = np.triu_indices(cars, 1)
    starts: list[list[list[float]]] = []
    while len(starts) < count:
        drawn = rng.uniform(low, high, (count, cars, len(low)))
        apart = np.abs(drawn[:, first, :2] - drawn[:, second, :2]) > _CLEARANCE
        starts += drawn[apart.any(-1).all(-1)].tolist()
    return [[dict(zip(_STARTS, car, strict=True)) for car in start] for start in starts[:count]]
