"""PPO, SAC, TD3 and TQC, unchanged from Stable-Baselines3 and sb3-contrib."""
