"""Datasets, read back with Minari and replayed in an env."""

import gymnasium
import minari
import numpy as np
import pytest
from numpy.testing import assert_equal
from typer.testing import CliRunner

import gt_race_env
from gt_race_env import RaceError
from gt_race_env.cli.main import app
from gt_race_env.running import dataset as module
from gt_race_env.running import run_races
from gt_race_env.running.dataset import write_dataset

SHORT = {"track": "club", "max_cycles": 20}


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    monkeypatch.setattr(module, "_CARS_AT_ONCE", 4)  # so that a few races take several batches
    monkeypatch.setattr(module, "REFERENCE_RACES", 4)
    return tmp_path


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("flags", [[], ["--discrete"]])
def test_the_commands_episodes_replay_in_the_env_that_minari_recovers(flags):
    command = "dataset gt_race/club/slow-v1 --driver 0.8 --races 6 --seed 3 --track club --bots 1 --steps 20"
    assert CliRunner().invoke(app, command.split() + flags, catch_exceptions=False).exit_code == 0
    assert list(minari.list_local_datasets()) == ["gt_race/club/slow-v1"]
    dataset = minari.load_dataset("gt_race/club/slow-v1")
    assert (dataset.total_episodes, dataset.total_steps) == (6, 120)
    env = dataset.recover_environment()
    assert (env.action_space, env.observation_space) == (dataset.action_space, dataset.observation_space)
    for number, (episode, about) in enumerate(
        zip(dataset, dataset.storage.get_episode_metadata(range(6)), strict=True)
    ):
        assert about["seed"] == 3 + number
        assert_equal(env.reset(seed=about["seed"])[0], episode.observations[0])
        for step, action in enumerate(episode.actions):
            assert_equal(action, env.unwrapped.builtin_actions(0.8))
            *outcome, info = env.step(action)
            flags = episode.terminations[step], episode.truncations[step]
            assert_equal(outcome, [episode.observations[step + 1], episode.rewards[step], *flags])
            assert info["progress"] == episode.infos["progress"][step + 1]


def test_each_cars_episode_ends_when_it_does():
    options = {"num_cars": 2, "track": "club", "start": "spread", "laps": None, "max_cycles": 40}
    options |= {"terminate_on": "off_course"}
    write_dataset("pairs-v0", [lambda seen: np.tile([1.0, 1.0], (len(seen), 1)), "cautious"], 3, **options)
    dataset = minari.load_dataset("pairs-v0")
    about = [(each["race"], each["car"]) for each in dataset.storage.get_episode_metadata(range(6))]
    assert dataset.total_episodes == 6 and about == [(race, car) for race in range(3) for car in range(2)]
    for number in range(3):
        race, (wild, careful) = gt_race_env.parallel_env(**options), (dataset[2 * number + car] for car in range(2))
        race.reset(seed=number)
        outcomes = [race.step({"car_0": [1, 1], "car_1": action}) for action in careful.actions]
        assert wild.rewards.tolist() == [rewards["car_0"] for _, rewards, *_ in outcomes if "car_0" in rewards]
        assert len(wild) < len(careful) == 40 and len(wild.observations) == len(wild) + 1
        assert wild.terminations.nonzero()[0].tolist() == [len(wild) - 1] and not wild.truncations.any()
        assert careful.truncations.nonzero()[0].tolist() == [39] and not careful.terminations.any()


def test_a_car_that_respawns_has_an_episode_for_each_life():
    options = {"track": "club", "bots": 1, "max_cycles": 50, "terminate_on": "off_course", "respawn": True}
    write_dataset("lives-v0", lambda seen: np.ones((len(seen), 2)), 1, **options)
    dataset, env = minari.load_dataset("lives-v0"), gymnasium.make("GTRace-v0", **options)
    assert dataset.total_episodes > 1 and dataset.total_steps == 50
    for number, episode in enumerate(dataset):
        seen = [env.reset(seed=None if number else 0)[0], *(env.step(action)[0] for action in episode.actions)]
        assert_equal(episode.observations, seen)


def test_the_reference_scores_are_those_of_the_random_and_the_built_in_driver():
    write_dataset("any-v0", "parked", 1, seed=9, **SHORT)
    races = {"num_races": 4, "start": "spread", "laps": None} | SHORT
    returns = [np.mean([race.returns for race in run_races(driver, **races)]) for driver in ("random", "builtin")]
    assert minari.get_normalized_score(minari.load_dataset("any-v0"), np.array(returns)) == pytest.approx([0, 1])


def test_in_a_zero_sum_task_the_reference_is_one_side_against_the_built_in_driver():
    write_dataset("duel-v0", "builtin", 1, task="duel-v0", track="club", max_cycles=60)
    about = minari.load_dataset("duel-v0").storage.metadata
    assert about["ref_min_score"] < -1 and about["ref_max_score"] > about["ref_min_score"] + 1
    assert about["gt_race_env"]["options"]["task"] == "duel-v0"


def test_images_are_stored_exactly_and_random_actions_do_not_repeat():
    write_dataset("images-v0", "random", 5, observation=("car", "top_down"), track="club", max_cycles=3)
    dataset = minari.load_dataset("images-v0")
    seen, _ = dataset.recover_environment().reset(seed=4)
    assert_equal(dataset[4].observations["top_down"][0], seen["top_down"])
    assert len({episode.actions.tobytes() for episode in dataset}) == 5


def test_nothing_is_overwritten_even_by_a_writer_that_began_earlier(root):
    def overtaken(batches):
        write_dataset("ours/mine-v0", "parked", 1, **SHORT)
        written.update(files_in(root / "ours" / "mine-v0"))
        return batches

    written = {}
    for progress in (overtaken, iter):
        with pytest.raises(RaceError, match=r"exists.*minari delete ours/mine-v0"):
            write_dataset("ours/mine-v0", "builtin", 2, progress=progress, **SHORT)
        assert files_in(root / "ours" / "mine-v0") == written
        assert {path.name for path in (root / "ours").iterdir()} == {"mine-v0", "namespace_metadata.json"}


def test_an_interruption_leaves_nothing(root):
    def interrupted(batches):
        yield batches[0]
        assert files_in(root) and not minari.list_local_datasets()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_dataset("half-v0", "builtin", 8, progress=interrupted, **SHORT)
    assert list(root.iterdir()) == []


@pytest.mark.parametrize("name", ["no_version", "../outside-v0", "/absolute-v0", "two words-v0", ""])
def test_a_bad_id_is_refused(name, root):
    with pytest.raises(RaceError, match="ends in a version"):
        write_dataset(name, "builtin", 1, **SHORT)
    assert list(root.iterdir()) == []
