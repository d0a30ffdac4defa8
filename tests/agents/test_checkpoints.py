"""Checkpoints, against Stable-Baselines3's own `predict`."""

import base64
import json
import pathlib
import pickle
import shutil
import zipfile

import gymnasium
import numpy as np
import pytest

import fractal_engine as fe
from fractal_estimators import Holder
from fractal_gym import Environment
from fractal_torch import inert, load

sb3 = pytest.importorskip("stable_baselines3")
torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings(
    "error::fractal_engine.Notice", "ignore:no VecNormalize statistics"
)

PENDULUM = [
    *("ppo", "ppo normalised", "ppo squashed", "a2c"),
    *("sac", "sac normalised", "sac sde", "td3", "ddpg"),
]


def episode(agent, seed):
    env = gymnasium.make(agent.env_id)
    observation, _ = env.reset(seed=seed)
    observations, rewards, over = [], [], False
    while not over:
        observations.append(observation)
        observation, reward, terminated, truncated, _ = env.step(agent.predict(observation))
        rewards.append(float(reward))
        over = terminated or truncated
    return np.array(observations), np.polyval(rewards[::-1], agent.model.gamma)


def rewritten(source, target, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        members = {name: old.read(name) for name in old.namelist()}
        change(members)
        for name, data in members.items():
            new.writestr(name, data)
    return target


@pytest.mark.parametrize("name", [*PENDULUM, "cartpole", "hopper normalised"])
def test_actions_and_returns_are_those_of_predict(trained, name):
    agent = trained(name)
    ours = load(agent.path, agent.env_id)
    observations, expected = episode(agent, seed=2)
    # Larger observations reach the limits of the normaliser and of the actions.
    for observation in [*observations[::4], *(5 * observations[::4])]:
        np.testing.assert_allclose(ours.act(observation), agent.predict(observation), 0, 1e-5)
    problem = ours.problem(agent.env_id, seeds=2)
    assert fe.objective(problem, [ours.theta])[0] == pytest.approx(-expected, rel=1e-5)
    assert fe.ClosedLoop.of(problem).compiles("act")
    assert (ours.timesteps, problem.gamma) == (agent.model.num_timesteps, agent.model.gamma)


@pytest.mark.parametrize("name", ["ppo", "ppo normalised", "sac", "td3"])
def test_a_smooth_pendulum_agent_is_not_called_fractal(trained, name):
    agent = load(trained(name).path, "Pendulum-v1")
    # With γ = 0.9, it would take λ > 0.105 to make J rough.
    problem = agent.problem("Pendulum-v1", gamma=0.9)
    assert fe.estimate(problem, Holder())["verdict"] == "smooth"
    stock = agent.problem(Environment("Pendulum-v1"), gamma=0.9, horizon=100)
    assert fe.estimate(stock, Holder(budget=300), workers=1)["verdict"] in (
        "smooth",
        "inconclusive",
    )


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return pathlib.Path.touch, (self.path,)


@pytest.mark.parametrize("where", ["policy_class", "policy_kwargs", "_last_obs", "weights", "pkl"])
def test_no_code_in_a_file_runs(trained, tmp_path, where):
    sprung = tmp_path / "sprung"
    trap = pickle.dumps(Trap(sprung))

    def change(members):
        data = json.loads(members["data"])
        data[where] = {":serialized:": base64.b64encode(trap).decode()}
        members["data"] = json.dumps(data)
        if where == "weights":
            torch.save({"action_net.weight": Trap(sprung)}, tmp_path / "weights")
            members["policy.pth"] = (tmp_path / "weights").read_bytes()

    path = rewritten(trained("ppo normalised").path, tmp_path / "model.zip", change)
    good = trained("ppo normalised").path.with_name("vec_normalize.pkl").read_bytes()
    (tmp_path / "vecnormalize.pkl").write_bytes(trap if where == "pkl" else good)
    with pytest.raises(fe.InputError):
        load(path, "Pendulum-v1")
    assert not sprung.exists()
    pickle.loads(trap)
    assert sprung.exists()


@pytest.mark.parametrize(
    ("checkpoint", "statistics"),
    [
        ("rl_model_512_steps.zip", "rl_model_vecnormalize_512_steps.pkl"),
        ("Pendulum-v1.zip", "Pendulum-v1/vecnormalize.pkl"),
        ("best_model.zip", "Pendulum-v1/vecnormalize.pkl"),
        ("élan vital.zip", "élan vital.pkl"),
        ("model.zip", "env stats.pkl"),
    ],
)
def test_statistics_are_found_where_users_keep_them(trained, tmp_path, checkpoint, statistics):
    agent = trained("ppo normalised")
    shutil.copy(agent.path, tmp_path / checkpoint)
    (tmp_path / statistics).parent.mkdir(exist_ok=True)
    agent.normaliser.save(tmp_path / statistics)
    trained("sac normalised").normaliser.save(tmp_path / "rl_model_vecnormalize_1512_steps.pkl")
    found = load(tmp_path / checkpoint.removesuffix(".zip"), "Pendulum-v1")
    assert found.statistics == str(tmp_path / statistics)


def test_statistics_that_are_needed_and_lacking_are_an_error(trained, tmp_path):
    agent = trained("ppo normalised")
    path = shutil.copy(agent.path, tmp_path / "rl_model_512_steps.zip")
    agent.normaliser.save(tmp_path / "rl_model_vecnormalize_1024_steps.pkl")
    with pytest.raises(fe.InputError, match="trained with VecNormalize"):
        load(path, "Pendulum-v1")
    assert load(path, "Pendulum-v1", statistics="none").statistics == "none applied"
    named = load(path, "Pendulum-v1", statistics=tmp_path / "rl_model_vecnormalize_1024_steps.pkl")
    np.testing.assert_allclose(named.act([1, 0, 1]), agent.predict(np.array([1, 0, 1])), 0, 1e-5)
    for name in "a.pkl", "b.pkl":
        agent.normaliser.save(tmp_path / name)
    with pytest.raises(fe.InputError, match=r"a\.pkl and b\.pkl could each be"):
        load(path, "Pendulum-v1")


def test_another_agents_statistics_are_not_applied(trained, tmp_path):
    trained("ppo normalised").normaliser.save(tmp_path / "vecnormalize.pkl")
    plain = load(shutil.copy(trained("ppo").path, tmp_path), "Pendulum-v1")
    assert plain.statistics == "none needed"
    with pytest.warns(fe.Notice, match="no VecNormalize statistics were applied"):
        unknown = load(shutil.copy(trained("sac").path, tmp_path), "Pendulum-v1")
    assert unknown.statistics == "none applied"


def test_statistics_from_another_moment_are_pointed_out(trained, tmp_path):
    trained("sac normalised").normaliser.save(tmp_path / "vecnormalize.pkl")
    with pytest.warns(fe.Notice, match="from step 512, and vecnormalize.pkl from about 20"):
        load(shutil.copy(trained("ppo normalised").path, tmp_path), "Pendulum-v1")


def test_a_normaliser_of_rewards_alone_is_not_applied(tmp_path):
    env = sb3.common.env_util.make_vec_env("Pendulum-v1")
    env = sb3.common.vec_env.VecNormalize(env, norm_obs=False)
    sb3.A2C("MlpPolicy", env).learn(10).save(tmp_path / "model")
    env.save(tmp_path / "vecnormalize.pkl")
    assert load(tmp_path, "Pendulum-v1").statistics == "none needed"


def test_what_is_unsupported_is_refused_by_name(tmp_path):
    class OwnPolicy(sb3.common.policies.ActorCriticPolicy):
        pass

    class Tanh(torch.nn.Sigmoid):
        pass

    class Doubling(sb3.common.torch_layers.FlattenExtractor):
        pass

    def ppo(**options):
        return sb3.PPO("MlpPolicy", "CartPole-v1", policy_kwargs=options)

    for name, model in {
        "DQNPolicy": sb3.DQN("MlpPolicy", "CartPole-v1", buffer_size=10),
        "OwnPolicy": sb3.PPO(OwnPolicy, "CartPole-v1"),
        "activation_fn=PReLU": ppo(activation_fn=torch.nn.PReLU),
        "activation_fn=Tanh": ppo(activation_fn=Tanh),
        "features_extractor_class=Doubling": ppo(features_extractor_class=Doubling),
    }.items():
        model.save(tmp_path / "model")
        with pytest.raises(fe.InputError, match=f"{name} is not supported"):
            load(tmp_path / "model", "CartPole-v1")


def test_bad_files_get_one_line(trained, tmp_path, monkeypatch):
    good = trained("ppo").path
    (tmp_path / "cut.zip").write_bytes(good.read_bytes()[:20_000])
    (tmp_path / "empty").mkdir()
    rewritten(good, tmp_path / "other.zip", lambda members: members.pop("policy.pth"))
    rewritten(good, tmp_path / "inner.zip", lambda members: members.update({"policy.pth": b"PK"}))
    rewritten(good, tmp_path / "big.zip", lambda members: members.update(extra=bytes(2**21)))
    monkeypatch.setattr(inert, "MAX_UNPACKED", 2**20)

    def narrower():
        return gymnasium.wrappers.RescaleAction(gymnasium.make("Pendulum-v1"), *np.float32([-1, 1]))

    for path, env, complaint in [
        (tmp_path / "cut.zip", "Pendulum-v1", "cut.zip.* is cut off"),
        (tmp_path / "inner.zip", "Pendulum-v1", "inner.zip is cut off, damaged"),
        (tmp_path / "other.zip", "Pendulum-v1", "no Stable-Baselines3 checkpoint"),
        (tmp_path / "big.zip", "Pendulum-v1", "unpacks to 2 MiB, over the limit of 1 MiB"),
        (tmp_path / "empty", "Pendulum-v1", "holds no .zip"),
        (tmp_path / "absent", "Pendulum-v1", "does not exist"),
        (good, "CartPole-v1", "another environment, with observations"),
        (good, narrower, r"another environment, with actions in Box\(-2, 2"),
    ]:
        with pytest.raises(fe.InputError, match=complaint) as caught:
            load(path, env)
        assert "\n" not in str(caught.value)
