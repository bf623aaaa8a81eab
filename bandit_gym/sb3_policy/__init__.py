"""What a trained Stable-Baselines3 model chooses. Both `planning.policy_value` and `sb3` build on it."""
