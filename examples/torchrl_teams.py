"""TorchRL: each side of 32 duels learns its own PPO policy, with a critic that sees the whole race."""

import torch
from tensordict.nn import NormalParamExtractor, TensorDictModule
from torchrl.modules import MLP, ProbabilisticActor, TanhNormal
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

import gt_race_env

env = gt_race_env.torchrl_env(32, task="duel-v0", track="club")
env.set_seed(0)
torch.manual_seed(0)

actors, learners = {}, {}
for team in env.group_map:  # {"red": ["red_0"], "blue": ["blue_0"]}
    size, state_size = env.observation_spec[team, "observation"].shape[-1], env.observation_spec["state"].shape[-1]
    network = torch.nn.Sequential(MLP(size, 4, num_cells=[64, 64]), NormalParamExtractor())
    module = TensorDictModule(network, ["observation"], ["loc", "scale"])
    actors[team] = ProbabilisticActor(module, ["loc", "scale"], distribution_class=TanhNormal, return_log_prob=True)
    critic = TensorDictModule(MLP(state_size, 1, num_cells=[64, 64]), ["state"], ["state_value"])
    ppo = ClipPPOLoss(actors[team], critic)
    learners[team] = GAE(gamma=0.98, lmbda=0.9, value_network=critic), ppo, torch.optim.Adam(ppo.parameters(), 1e-3)


def drive(tensordict):
    for team, actor in actors.items():
        actor(tensordict[team])
    return tensordict


for _ in range(3):
    with torch.no_grad():
        steps = env.rollout(32, drive, break_when_any_done=False)  # by race, then time
    for team, (advantage, ppo, optimiser) in learners.items():
        car = steps[team][..., 0].set("state", steps["state"])  # the team's one car
        advantage(car.set("next", steps["next", team][..., 0].set("state", steps["next", "state"])))
        losses = ppo(car[car["next", "info", "active"].squeeze(-1)])
        optimiser.zero_grad()
        (losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]).backward()
        optimiser.step()
        print(f"{team}: mean reward {car['next', 'reward'].mean():.5f}")
