"""The batched TorchRL env gives what `parallel_env` gives, in TorchRL's layout."""

import numpy as np
import pytest
import torch
from envs.support import INTO_THE_WALL, before_the_flag
from numpy.testing import assert_allclose, assert_equal
from torchrl.envs import check_env_specs

import gt_race_env
from gt_race_env import RaceError


@pytest.mark.parametrize(
    "options",
    [
        {"info_keys": ("laps", "speed", "off_course", "reward_progress")},
        {"teams": ["red", 7, "red", "other"], "bots": 1, "continuous_actions": False, "info_keys": ()},
        {"observation": ("car", "top_down")},
    ],
)
def test_torchrls_own_check_passes(options):
    check_env_specs(gt_race_env.torchrl_env(2, num_cars=3, track="club", **options), seed=0)


def test_the_groups_are_the_teams_of_the_driven_cars():
    assert gt_race_env.torchrl_env(num_cars=2, track="club").group_map == {"agents": ["car_0", "car_1"]}
    env = gt_race_env.torchrl_env(num_cars=3, bots=1, teams=["red", 7, "red", "other"], track="club")
    assert env.group_map == {"red": ["car_0", "car_2"], "team_7": ["car_1"]}


@pytest.mark.parametrize("continuous", [True, False])
def test_each_race_is_the_parallel_envs_through_retirements_and_restarts(continuous):
    options = {"num_cars": 4, "teams": ["b", "a", "a", "b"], "track": "club", "start": "spread", "laps": None}
    options |= {"terminate_on": "off_course", "max_cycles": 25, "continuous_actions": continuous}
    env = gt_race_env.torchrl_env(3, **options)
    env.set_seed(5)
    steps, idle, endings = env.rollout(60, break_when_any_done=False), 0, set()
    for number, its_steps in enumerate(steps.unbind(0)):
        race = gt_race_env.parallel_env(**options)
        seen, _ = race.reset(seed=5 + number)
        for step in its_steps.unbind(0):
            cars = {name: (group, row) for group, names in env.group_map.items() for row, name in enumerate(names)}
            assert_equal(step["state"].numpy(), race.state())
            for name in race.agents:
                assert_equal(step[cars[name][0], "observation"][cars[name][1]].numpy(), seen[name])
            actions = {name: step[group, "action"][row].numpy() for name, (group, row) in cars.items()}
            seen, rewards, terminations, truncations, _ = race.step(actions)
            for name, (group, row) in cars.items():
                car = step["next", group][row]
                assert car["info", "active"] == (name in rewards)
                assert_allclose(car["reward"], rewards.get(name, 0.0), rtol=1e-6)
                flags = terminations.get(name, True), truncations.get(name, False)
                assert (car["terminated"], car["truncated"], car["done"]) == (*flags, any(flags))
                idle += name not in rewards
            assert step["next", "done"] == (not race.agents)
            if not race.agents:
                endings.add(truncated := any(truncations.values()))
                assert (step["next", "terminated"], step["next", "truncated"]) == (not truncated, truncated)
                seen, _ = race.reset()
    assert idle > 10 and True in endings


def test_a_race_terminates_when_its_last_car_does_and_only_it_starts_again():
    env = gt_race_env.torchrl_env(2, num_cars=2, track="club", laps=1, info_keys="progress")
    start = env.reset(options=[before_the_flag(env.races, 10, 20), before_the_flag(env.races, 200, 220)])
    steps = env.rollout(12, _coast, auto_reset=False, tensordict=start, break_when_any_done=False)
    (race,), (end,) = steps["next", "done"].squeeze(-1).nonzero(as_tuple=True)
    assert race == 0 and steps["next", "terminated"][0, end] and not steps["next", "truncated"].any()
    progress, reached = steps["agents", "info", "progress"][:, end + 1], steps["next", "agents", "info", "progress"]
    assert (progress[0] < reached[0, end]).all() and (progress[1] == reached[1, end]).all()


def test_a_car_that_respawns_races_on():
    options = {"num_cars": 2, "track": "club", "terminate_on": "wall", "respawn": True}
    env = gt_race_env.torchrl_env(**options)
    start = env.reset(options={"cars": [INTO_THE_WALL, {"s": 300.0}]})
    steps = env.rollout(20, _coast, auto_reset=False, tensordict=start, break_when_any_done=False)["next"]
    terminated, active = steps["agents", "terminated"][0, :, 0, 0], steps["agents", "info", "active"][0, :, 0, 0]
    crash = int(terminated.int().argmax())
    assert terminated[crash] and active[crash] and not steps["done"].any()
    assert active[crash + 2 :].all() and not terminated[crash + 2 :].any()


@pytest.mark.parametrize(
    ("options", "message"),
    [({"teams": ["state"]}, "cannot be called 'state'"), ({"info_keys": ["sped"]}, "'sped'.*'speed'")],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(RaceError, match=message):
        gt_race_env.torchrl_env(track="club", **options)


def _coast(tensordict):
    return tensordict.set(("agents", "action"), torch.from_numpy(np.zeros((*tensordict["agents"].shape, 2), "f4")))
