"""MAPPO (Yu et al., 2022) in one file, in the manner of CleanRL. Copy it, and change what you like.

One actor drives every car from its own observation. The critic also sees the state of the whole race.
Run `python examples/mappo.py --help` for the settings.
"""

import argparse
import dataclasses
import time

import numpy as np
import torch
from torch import nn

import gt_race_env


@dataclasses.dataclass
class Args:
    task: str = "tow-v0"
    seed: int = 0
    total_steps: int = 1_000_000  # of all cars together
    num_cars: int = 192  # in all the races that run side by side
    num_steps: int = 32  # of a rollout
    learning_rate: float = 1e-3  # it falls to 0
    gamma: float = 0.98
    gae_lambda: float = 0.9
    update_epochs: int = 2
    minibatch_size: int = 512
    clip_coef: float = 0.2
    max_grad_norm: float = 0.5
    hidden: int = 128
    save: str = ""  # an .onnx file for the policy


class Standardise(nn.Module):
    """Centres and scales each input, by running estimates."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.moments, self.batches = nn.Buffer(torch.zeros(2, size)), 0

    def update(self, batch: torch.Tensor) -> None:
        self.batches += 1
        self.moments.lerp_(torch.stack([batch.mean(0), batch.square().mean(0)]), 1 / self.batches)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        mean, square = self.moments[0], self.moments[1]
        return (inputs - mean) * (square - mean**2).clamp(min=0.04).rsqrt()


def network(inputs: int, hidden: int, outputs: int, gain: float) -> nn.Sequential:
    layers = [nn.Linear(inputs, hidden), nn.Linear(hidden, hidden), nn.Linear(hidden, outputs)]
    for layer, layer_gain in zip(layers, (2**0.5, 2**0.5, gain), strict=True):
        nn.init.orthogonal_(layer.weight, layer_gain)
        nn.init.zeros_(layer.bias)
    return nn.Sequential(Standardise(inputs), layers[0], nn.ReLU(), layers[1], nn.ReLU(), layers[2])


class Agent(nn.Module):
    def __init__(self, observation_size: int, state_size: int, hidden: int) -> None:
        super().__init__()
        self.actor = network(observation_size, hidden, 2, gain=0.01)
        self.actor[-1].bias.data[1] = 0.5  # begin on the throttle, since a car that stands still learns little
        self.log_std = nn.Parameter(torch.full((2,), -1.0))
        self.critic = network(observation_size + state_size, hidden, 1, gain=1.0)

    def policy(self, observations: torch.Tensor) -> torch.distributions.Normal:
        return torch.distributions.Normal(self.actor(observations), self.log_std.exp(), validate_args=False)

    def value(self, observations: torch.Tensor, states: torch.Tensor) -> torch.Tensor:
        """The car's own observation tells the critic whose return is wanted."""
        return self.critic(torch.cat([observations, states], -1)).squeeze(-1)


def train(args: Args) -> Agent:
    torch.manual_seed(args.seed)
    cars = gt_race_env.TASKS[args.task].num_cars
    envs = gt_race_env.vector_env(max(1, args.num_cars // cars), task=args.task)
    agent = Agent(envs.single_observation_space.shape[0], envs.state_space.shape[0], args.hidden)
    optimizer = torch.optim.Adam(agent.parameters(), args.learning_rate, eps=1e-5, fused=True)

    shape = (args.num_steps, envs.num_envs)  # a slot for each car, race by race
    observations = torch.zeros(args.num_steps + 1, *envs.observation_space.shape)
    states = torch.zeros(args.num_steps + 1, envs.num_envs, *envs.state_space.shape)
    actions, log_probs, rewards = torch.zeros(*shape, 2), torch.zeros(shape), torch.zeros(shape)
    terminated, ended, active = (torch.zeros(shape, dtype=torch.bool) for _ in range(3))
    running_returns, finished_returns, mean_square = np.zeros(envs.num_envs), [], 0.0

    def remember(step: int, seen: np.ndarray) -> None:
        observations[step], states[step] = torch.from_numpy(seen), torch.from_numpy(envs.state().repeat(cars, 0))

    seen, _ = envs.reset(seed=args.seed * envs.num_races)
    iterations = max(1, args.total_steps // (args.num_steps * envs.num_envs))
    for iteration in range(1, iterations + 1):
        optimizer.param_groups[0]["lr"] = args.learning_rate * (1 - (iteration - 1) / iterations)

        # Collect a rollout. A step is not active if the car is waiting for its race to start again.
        remember(0, seen)
        agent.actor[0].update(observations[0])
        agent.critic[0].update(torch.cat([observations[0], states[0]], -1))
        for step in range(args.num_steps):
            with torch.no_grad():
                policy = agent.policy(observations[step])
                actions[step] = policy.sample()
                log_probs[step] = policy.log_prob(actions[step]).sum(-1)
            seen, reward, termination, truncation, infos = envs.step(actions[step].numpy())
            remember(step + 1, seen)
            done = (termination | truncation) & infos["active"]
            rewards[step], active[step] = torch.from_numpy(reward), torch.from_numpy(infos["active"])
            terminated[step], ended[step] = torch.from_numpy(termination), torch.from_numpy(done)
            running_returns += reward
            finished_returns += running_returns[done].tolist()
            running_returns[done] = 0

        # Estimate advantages. The step that ends an episode returns its last observation, so a time limit bootstraps.
        with torch.no_grad():
            scale = max(mean_square, 1e-8) ** 0.5  # the critic's values are in units of a typical return
            values, advantages, carried = agent.value(observations, states) * scale, torch.zeros(shape), 0.0
            for step in reversed(range(args.num_steps)):
                delta = rewards[step] + args.gamma * values[step + 1] * ~terminated[step] - values[step]
                advantages[step] = carried = delta + args.gamma * args.gae_lambda * carried * ~ended[step]
            returns = advantages + values[:-1]
            mean_square += (returns[active].square().mean().item() - mean_square) / iteration
            returns /= max(mean_square, 1e-8) ** 0.5
            advantages = (advantages - advantages[active].mean()) / (advantages[active].std() + 1e-8)

        # Update both networks, from the active steps only.
        samples = active.nonzero()
        for _ in range(args.update_epochs):
            for minibatch in samples[torch.randperm(len(samples))].chunk(max(1, len(samples) // args.minibatch_size)):
                index = tuple(minibatch.T)
                batch, advantage = observations[index], advantages[index]
                ratio = (agent.policy(batch).log_prob(actions[index]).sum(-1) - log_probs[index]).exp()
                clipped = ratio.clamp(1 - args.clip_coef, 1 + args.clip_coef)
                policy_loss = -torch.min(ratio * advantage, clipped * advantage).mean()
                value_loss = 0.5 * (agent.value(batch, states[index]) - returns[index]).square().mean()
                optimizer.zero_grad()
                (policy_loss + value_loss).backward()
                nn.utils.clip_grad_norm_(agent.parameters(), args.max_grad_norm)
                optimizer.step()

        if len(finished_returns) >= envs.num_envs:
            steps, mean = iteration * args.num_steps * envs.num_envs, np.mean(finished_returns)
            print(f"{steps:>10,} steps, {time.process_time():4.0f} CPU-s: mean return {mean:.2f}", flush=True)
            finished_returns = []

    if args.save:
        gt_race_env.export_policy(agent.actor, args.save, envs)
    envs.close()
    return agent


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for field in dataclasses.fields(Args):
        flag = "--" + field.name.replace("_", "-")
        parser.add_argument(flag, type=field.type, default=field.default, help="default: %(default)r")
    train(Args(**vars(parser.parse_args())))
