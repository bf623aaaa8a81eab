"""Train DQN (Mnih et al., 2015) on the information state of uniform Bernoulli arms.

python agents/train_dqn.py --horizon 50 --out results/dqn
"""

from arm_networks import SharedDQNPolicy
from learning_curve import Settings, run_script
from stable_baselines3 import DQN
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn, VecEnvWrapper

from bandit_gym.sb3 import BanditVecEnv

STEPS = 4_000_000
ENVIRONMENTS = 256


class RewardPerHorizon(VecEnvWrapper):
    """Keeps every error below 1. Beyond that DQN's Huber loss seeks the median outcome, not the mean."""

    def reset(self) -> VecEnvObs:
        return self.venv.reset()

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, ended, infos = self.venv.step_wait()
        return observations, rewards / self.get_attr("horizon", 0)[0], ended, infos


def train(settings: Settings, callback: BaseCallback | None = None) -> DQN:
    env = BanditVecEnv(
        "MAB-BayesBernoulli-v0",
        ENVIRONMENTS,
        n_arms=settings.arms,
        horizon=settings.horizon,
        encoding="moments",
        posterior_reward=True,
    )
    model = DQN(
        SharedDQNPolicy if settings.network == "shared" else "MlpPolicy",
        RewardPerHorizon(env),
        buffer_size=1_000_000,
        learning_starts=ENVIRONMENTS * settings.horizon,  # One whole episode in each.
        train_freq=4,
        batch_size=2048,
        gamma=1.0,  # The steps left are observed, and the goal is the plain total.
        learning_rate=LinearSchedule(0.01, 0.0, end_fraction=1.0),
        target_update_interval=16 * ENVIRONMENTS,
        exploration_fraction=0.2,
        exploration_final_eps=0.2,
        seed=settings.seed,
        device="cpu",
    )
    env.seed(settings.seed * env.num_envs)  # Otherwise neighbouring seeds would share nearly all episodes.
    return model.learn(settings.steps, callback)


if __name__ == "__main__":
    run_script(train, "dqn", STEPS)
