"""`python -m bandit_gym` is the `bandit-gym` command."""

from bandit_gym.cli import script

if __name__ == "__main__":
    script()
