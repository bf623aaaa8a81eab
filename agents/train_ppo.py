"""Train PPO (Schulman et al., 2017) on the information state of uniform Bernoulli arms.

python agents/train_ppo.py --horizon 50 --out results/ppo
"""

from arm_networks import SharedActorCriticPolicy
from learning_curve import Settings, run_script
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.utils import LinearSchedule

from bandit_gym.sb3 import BanditVecEnv

STEPS = 8_000_000
EPISODES_A_ROLLOUT = 512
MINIBATCHES = 4


def train(settings: Settings, callback: BaseCallback | None = None) -> PPO:
    env = BanditVecEnv(
        "MAB-BayesBernoulli-v0",
        EPISODES_A_ROLLOUT,
        n_arms=settings.arms,
        horizon=settings.horizon,
        encoding="moments",
        posterior_reward=True,
    )
    shared = settings.network == "shared"
    model = PPO(
        SharedActorCriticPolicy if shared else "MlpPolicy",
        env,
        # The episodes run in step, so a shorter rollout would see only some stages of them.
        n_steps=settings.horizon,
        batch_size=EPISODES_A_ROLLOUT * settings.horizon // MINIBATCHES,
        n_epochs=2,
        gamma=1.0,  # The steps left are observed, and the goal is the plain total.
        gae_lambda=0.6,  # Returns are mostly the luck of the arms, so lean on the critic.
        learning_rate=LinearSchedule(0.01, 0.0, end_fraction=1.0),
        ent_coef=0.003,
        max_grad_norm=10.0,
        seed=settings.seed,
        device="cpu",
    )
    env.seed(settings.seed * env.num_envs)  # Otherwise neighbouring seeds would share nearly all episodes.
    return model.learn(settings.steps, callback)


if __name__ == "__main__":
    run_script(train, "ppo", STEPS)
