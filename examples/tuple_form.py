"""The tuple form: the calls that EPyMARL and Mava make, with the built-in driver in place of their policy."""

import gymnasium

env = gymnasium.make("gt_race_env:GTRaceTuple-v0", task="tow-v0", track="oval")
print(env.unwrapped.n_agents, "cars, each with the actions", env.action_space[0])
env.unwrapped.seed(0)
observations, info = env.reset()
team_return, terminated, truncated = 0.0, False, False
while not (terminated or truncated):
    observations, rewards, terminated, truncated, info = env.step(env.unwrapped.builtin_actions())
    team_return += sum(rewards) / len(rewards)
print(f"team return {team_return:.1f}, at {info['speed']:.0f} m/s")
