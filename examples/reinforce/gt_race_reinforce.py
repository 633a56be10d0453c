"""REINFORCE with a baseline, from another package.

After `pip install ./examples/reinforce`, run `gt-race train reinforce`.
"""

import numpy as np
import torch
from torch import nn

from gt_race_baselines.algorithms import AgentSettings, Learner, register_algorithm
from gt_race_baselines.tasks.envs import TrainingEnvs


class ReinforceSettings(AgentSettings, frozen=True, kw_only=True):
    envs: int = 128
    learning_rate: float = 0.003
    rollout_steps: int = 32
    noise: float = 0.3


class Reinforce(Learner):
    def __init__(self, task, settings, seed, device):
        super().__init__(task, settings, seed, device)
        layers, size = [], task.input_size
        for width in settings.hidden:
            layers, size = [*layers, nn.Linear(size, width), nn.Tanh()], width
        self.actor = nn.Sequential(*layers, nn.Linear(size, task.action_size)).to(device)
        for parameter in self.actor[-1].parameters():
            nn.init.zeros_(parameter)  # so that it starts with no habit, such as braking
        self.optimizer = torch.optim.Adam(self.actor.parameters())
        self.envs = TrainingEnvs(task, settings.envs, np.random.default_rng(seed))

    def advance(self, progress, curriculum):
        self.envs.follow(curriculum)
        rollout = []
        for _ in range(self.settings.rollout_steps):
            features = torch.tensor(self.envs.features(), device=self.device)
            policy = torch.distributions.Normal(self.actor(features), self.settings.noise)
            actions = policy.sample()
            rewards, final, _ = self.envs.step(actions.numpy(force=True))
            log_probs = policy.log_prob(actions).sum(-1)
            rollout.append((features, log_probs, features.new_tensor(rewards), features.new_tensor(~final)))
        features, log_probs, returns, real = map(torch.stack, zip(*rollout, strict=True))

        returns *= real  # an episode's final step is no step at all
        for step in reversed(range(len(returns) - 1)):
            returns[step] += self.settings.discount * returns[step + 1] * real[step]
        # The baseline is a linear fit to the features, which count for less as the rollout runs out.
        horizon = 1 - self.settings.discount ** torch.arange(len(returns), 0, -1, device=self.device)
        inputs = nn.functional.pad(features, (0, 1), value=1) * horizon[:, None, None]
        inputs, returns = inputs[real > 0], returns[real > 0]
        advantages = returns - inputs @ torch.linalg.pinv(inputs.T @ inputs) @ (inputs.T @ returns)
        loss = -(log_probs[real > 0] * advantages / (advantages.std() + 1e-8)).mean()
        self.optimizer.param_groups[0]["lr"] = self.settings.learning_rate * self.settings.rate_share(progress)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return len(returns), 1

    def export(self):
        return self.task.export(self.actor)

    def parts(self):
        return {"actor": self.actor, "optimizer": self.optimizer}

    def close(self):
        self.envs.close()


register_algorithm("reinforce", Reinforce, ReinforceSettings)
