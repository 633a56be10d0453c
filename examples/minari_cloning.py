"""Minari: record the built-in driver, clone it with a small network, and score the clone."""

import minari
import numpy as np
import torch

from gt_race_env.running.dataset import write_dataset

NAME = "gt_race/example/builtin-v0"
if NAME not in minari.list_local_datasets():
    write_dataset(NAME, "builtin", 64, track="club", max_cycles=100)

dataset = minari.load_dataset(NAME)
episodes = list(dataset)
seen = torch.from_numpy(np.concatenate([episode.observations[:-1] for episode in episodes]))
actions = torch.from_numpy(np.concatenate([episode.actions for episode in episodes]))

torch.manual_seed(0)
network = torch.nn.Sequential(torch.nn.Linear(seen.shape[1], 128), torch.nn.ReLU(), torch.nn.Linear(128, 2))
mean, spread = seen.mean(0), seen.std(0) + 0.01


def clone(observations):
    return network((observations - mean) / spread)


optimiser = torch.optim.Adam(network.parameters(), 1e-3)
for rows in torch.randint(len(seen), (600, 128)):
    optimiser.zero_grad()
    torch.nn.functional.mse_loss(clone(seen[rows]), actions[rows]).backward()
    optimiser.step()

env, returns = dataset.recover_environment(), np.zeros(16)
for run in range(len(returns)):
    observation, info = env.reset(seed=1000 + run)
    for _ in range(100):
        observation, reward, *_ = env.step(clone(torch.from_numpy(observation)).detach().numpy())
        returns[run] += reward
print(f"normalised score {minari.get_normalized_score(dataset, returns).mean():.2f}")  # random 0, built-in 1
