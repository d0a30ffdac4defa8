"""Small agents, trained once for all tests."""

import copy
import functools
import types

import pytest


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """Gives the model, its environment's id, its VecNormalize and its zip, by name."""
    sb3 = pytest.importorskip("stable_baselines3")
    import torch
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    torch.set_num_threads(1)
    on = {"n_steps": 128, "batch_size": 64, "n_epochs": 4, "learning_rate": 3e-3, "gamma": 0.98}
    off = {"learning_starts": 100, "batch_size": 32, "buffer_size": 1000, "learning_rate": 3e-3}
    small = {"net_arch": [32, 24]}
    squashed = {
        "squash_output": True,
        "activation_fn": torch.nn.ELU,
        "net_arch": {"pi": [9], "vf": []},
    }
    recipes = {
        "ppo": (sb3.PPO, "Pendulum-v1", on),
        "ppo normalised": (sb3.PPO, "Pendulum-v1", on),
        "ppo squashed": (sb3.PPO, "Pendulum-v1", on | {"use_sde": True, "policy_kwargs": squashed}),
        "a2c": (sb3.A2C, "Pendulum-v1", {"n_steps": 64, "policy_kwargs": {"net_arch": []}}),
        "sac": (sb3.SAC, "Pendulum-v1", off | {"policy_kwargs": small}),
        "sac normalised": (sb3.SAC, "Pendulum-v1", off | {"policy_kwargs": small}),
        "sac sde": (sb3.SAC, "Pendulum-v1", off | {"use_sde": True, "policy_kwargs": small}),
        "td3": (sb3.TD3, "Pendulum-v1", off | {"policy_kwargs": small}),
        "ddpg": (sb3.DDPG, "Pendulum-v1", off | {"policy_kwargs": {"net_arch": [6] * 6}}),
        "cartpole": (sb3.PPO, "CartPole-v1", on),
        "hopper normalised": (sb3.PPO, "Hopper-v5", on),
    }

    @functools.cache
    def train(name):
        algorithm, env_id, settings = copy.deepcopy(recipes[name])
        if env_id == "Hopper-v5":
            pytest.importorskip("mujoco")
        env, path = make_vec_env(env_id, seed=0), tmp_path_factory.mktemp("agent") / "model.zip"
        normaliser = VecNormalize(env, clip_obs=2.0) if "normalised" in name else None
        model = algorithm("MlpPolicy", normaliser or env, seed=0, **settings)
        model.learn(200 if "buffer_size" in settings else 512).save(path)
        if normaliser:
            normaliser.save(path.with_name("vec_normalize.pkl"))

        def predict(observation):
            seen = normaliser.normalize_obs(observation) if normaliser else observation
            return model.predict(seen, deterministic=True)[0]

        return types.SimpleNamespace(
            model=model, env_id=env_id, normaliser=normaliser, path=path, predict=predict
        )

    return train
