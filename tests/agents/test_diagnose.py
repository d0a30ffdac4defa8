"""`fractal diagnose`, its figures, and the monitor."""

import json
import shutil
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from typer.testing import CliRunner

import fractal_engine as fe
from fractal_control import MLP, Gaussian, Linear, Quadratic, Saturating
from fractal_engine.cli import app
from fractal_torch import ReturnDistribution, RewardSurface, Surfaces, Timeline, load, measure

sb3 = pytest.importorskip("stable_baselines3")
torch = pytest.importorskip("torch")

OWN = """
import gymnasium

def make(g=10.0):
    print("made")
    return gymnasium.wrappers.TransformReward(gymnasium.make("Pendulum-v1", g=g), lambda r: {} * r)
"""


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())


def diagnose(*arguments):
    return CliRunner().invoke(app, ["diagnose", *map(str, arguments), "--workers", "1"])


def rows(*arguments):
    done = diagnose(*arguments, "--json")
    assert done.exit_code == 0, done.stderr
    return json.loads(done.stdout)


def returned(agent, seed=0, gamma=0.9, steps=200, **options):
    env, total = gymnasium.make(agent.env_id, **options), 0
    observation, _ = env.reset(seed=seed)
    for step in range(steps):
        observation, reward, terminated, *_ = env.step(agent.predict(observation))
        total += gamma**step * reward
        if terminated:
            break
    return total


def test_a_folder_is_diagnosed_in_the_order_of_training(tmp_path):
    folder, thetas = tmp_path / "mes modèles [b]", []
    folder.mkdir()
    model = sb3.PPO("MlpPolicy", "Pendulum-v1", n_steps=64, seed=0, policy_kwargs={"net_arch": [8]})
    for name in "z", "<b>m", "a":
        model.learn(64, reset_num_timesteps=False).save(folder / name)
        actor = (
            *model.policy.mlp_extractor.policy_net.parameters(),
            *model.policy.action_net.parameters(),
        )
        thetas.append(torch.nn.utils.parameters_to_vector(actor).double().detach().numpy())
    arguments = "Pendulum-v1", folder, "--gamma", 0.9, "--surface", "--spread", 1e-3
    found = rows(*arguments)
    assert [row["checkpoint"] for row in found] == [
        str(folder / f"{n}.zip") for n in ("z", "<b>m", "a")
    ]
    assert [row["timesteps"] for row in found] == [64, 128, 192]
    assert all(row["verdict"] == "smooth" and row["alpha"] > 0.95 for row in found)
    text = diagnose(*arguments).stdout
    assert all(word in text for word in ("<b>m", "smooth_below", "λ", "none needed", "gradient"))

    store = fe.open("Pendulum-v1.h5")
    assert len(store.runs) == 1
    table, finding, figure = Timeline().analyse(store)
    moves = np.linalg.norm(np.diff(thetas, axis=0), axis=1) / np.sqrt(len(thetas[0]))
    np.testing.assert_allclose(table.columns["moved_to_next"][:2], moves, rtol=1e-12)
    assert "of 2 intervals" in finding.text
    assert len(figure.plot().axes) == 4
    assert [len(each.studies) for each in Surfaces().analyse(store) if each.plot()] == [3, 3]


def test_the_options_choose_the_starts_the_horizon_and_the_environment(trained):
    agent = trained("ppo normalised")
    quick = agent.path.with_suffix(""), "--budget", 100
    (row,) = rows("Pendulum-v1", *quick)
    assert row["return"] == pytest.approx(returned(agent, gamma=0.98), rel=1e-5)
    assert row["statistics"].endswith("vec_normalize.pkl")
    quick += "--gamma", 0.9, "--horizon", 20
    (row,) = rows("Pendulum-v1", *quick, "--seed", 3, "--starts", 2)
    mean = (returned(agent, 3, steps=20) + returned(agent, 4, steps=20)) / 2
    assert row["return"] == pytest.approx(mean, rel=1e-5)
    (row,) = rows("Pendulum-v1", *quick, "--set", "g=3")
    assert row["return"] == pytest.approx(returned(agent, steps=20, g=3), rel=1e-5)
    (row,) = rows("Pendulum-v1", *quick, "--as-is")
    assert row["exponent"] is None
    assert row["verdict"] != "fractal"
    (table,) = Timeline().analyse(fe.open("Pendulum-v1.h5"))
    assert np.isnan(table.columns["exponent"])


def test_two_runs_in_one_store_are_two_timelines(trained, tmp_path):
    for run in "ab", "cd":
        files = [shutil.copy(trained("ppo").path, tmp_path / f"{name}.zip") for name in run]
        assert len(rows("Pendulum-v1", *files, "--horizon", 5, "--budget", 100)) == 2
    exhibits = Timeline().analyse(fe.open("Pendulum-v1.h5"))
    tables = [each.columns["checkpoint"] for each in exhibits if isinstance(each, fe.Table)]
    assert sorted(tables) == [("a", "b"), ("c", "d")]


def test_an_edit_to_ones_own_environment_is_not_answered_from_the_store(trained, tmp_path):
    agent = trained("ppo")
    script = (
        "import sys; from fractal_engine.cli import main\n"
        "try: main()\n"
        "finally: assert not {'torch', 'mujoco', 'matplotlib'} & set(sys.modules)"
    )
    options = "--gamma", "0.9", "--horizon", "10", "--budget", "100", "--workers", "1", "--json"
    for factor in 2, 30:
        (tmp_path / "own env.py").write_text(OWN.format(factor))
        command = sys.executable, "-c", script, "diagnose", "own env.py:make", agent.path, *options
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert "no λ" in done.stderr
        (row,) = json.loads(done.stdout)
        assert row["return"] == pytest.approx(factor * returned(agent, steps=10), rel=1e-5)


@pytest.mark.parametrize("name", ["cartpole", "hopper normalised"])
def test_discrete_actions_and_mujoco(trained, name):
    agent = trained(name)
    (row,) = rows(agent.env_id, agent.path, "--gamma", 0.9, "--horizon", 60, "--budget", 300)
    assert row["return"] == pytest.approx(returned(agent, steps=60), rel=1e-5)
    # Between two flips of a choice, the return does not depend on θ at all.
    assert row["verdict"] in (
        ("jumps", "flat") if name == "cartpole" else ("smooth", "jumps", "inconclusive")
    )


def test_bad_input_gets_one_line_and_writes_nothing(trained, tmp_path):
    good = shutil.copy(trained("ppo").path, tmp_path)
    (tmp_path / "actor.pt").write_bytes(b"")
    for arguments, complaint in [
        (["Pendulm-v1", good], "Did you mean: `Pendulum`"),
        (["Acrobot-v1", good], "another environment"),
        (["absent.py:make", good], "absent.py does not exist"),
        (["Pendulum-v1", "actor.pt"], "from_torch"),
        (["Pendulum-v1", good, "--gamma", 2], "gamma must be"),
        (["Pendulum-v1", good, "--seed", -1], "seed must be"),
        (["Pendulum-v1", good, "--starts", 0], "--starts must be"),
        (["Pendulum-v1", good, "--set", "colour=1"], "colour"),
        (["Pendulum-v1", good, "--statistics", "absent.pkl"], "absent.pkl cannot be read"),
    ]:
        done = diagnose(*arguments)
        assert (done.exit_code, done.stdout, done.stderr.count("\n")) == (2, "", 1), done.stderr
        assert complaint in done.stderr
    assert not list(tmp_path.glob("*.h5*"))


def test_a_surface_has_filter_normalised_directions():
    policy = MLP((1, 5, 1), bias=True)
    theta = np.random.default_rng(0).normal(size=policy.size)
    problem = fe.Problem(Saturating(), Gaussian(policy), Quadratic(), theta, [0.5], 0.9, 9, paths=0)
    surface = fe.estimate(problem, RewardSurface(reach=2, points=5))
    first, second = surface["direction_x"], surface["direction_y"]
    for direction in first, second:
        np.testing.assert_allclose(abs(direction[:5]), abs(theta[:5]))
        assert np.linalg.norm(direction[10:15]) == pytest.approx(np.linalg.norm(theta[10:15]))
        assert not direction[[*range(5, 10), 15]].any()
    corner = fe.objective(problem, [theta - 2 * first + second])[0]
    assert surface["returns"][0, 3] == pytest.approx(-corner, rel=1e-12)
    with pytest.raises(fe.InputError, match="no layers"):
        fe.Study(problem.replace(policy=Linear(), theta=[1.0]), RewardSurface())


def test_returns_after_a_noisy_update_have_the_closed_forms_distribution():
    """One step with c = a² and a = θ: from θ = 0, the return is −σ² χ²(1)."""
    problem = fe.Problem(Saturating(), Linear(), Quadratic(0, 1), [-3.0], [1.0], horizon=1)
    found = fe.estimate(problem, ReturnDistribution(sigma=2, draws=200_000, update=[3.0]))
    assert found["before"] == -9
    assert found["mean"] == pytest.approx(-4, rel=0.015)
    assert found["std"] == pytest.approx(4 * np.sqrt(2), rel=0.02)
    assert found["skewness"] == pytest.approx(-np.sqrt(8), rel=0.05)
    # E[χ² | χ² > 3.841] = 5.582, and P(χ² > 1.5 · 0.4549) = 0.4088.
    assert found["worst"] == pytest.approx(-4 * 5.582, rel=0.02)
    assert found["left_tail"] == pytest.approx(0.4088, abs=0.005)


def seeding():
    class Seeding(gymnasium.Wrapper):
        def reset(self, **options):
            np.random.seed(0)  # noqa: NPY002
            torch.manual_seed(0)
            return super().reset(**options)

    return Seeding(gymnasium.make("Pendulum-v1"))


@pytest.mark.parametrize("env", ["Pendulum-v1", seeding])
def test_the_callback_logs_and_leaves_training_as_it_was(env, tmp_path):
    from fractal_torch import LandscapeCallback

    def train(callback):
        envs = sb3.common.vec_env.VecNormalize(
            sb3.common.env_util.make_vec_env("Pendulum-v1", 2, 0)
        )
        model = sb3.PPO("MlpPolicy", envs, n_steps=64, n_epochs=2, seed=0, use_sde=True)
        model.set_logger(sb3.common.logger.configure(str(tmp_path), ["json"]))
        return model.learn(384, callback=callback)

    callback = LandscapeCallback(env, every=192, horizon=10)
    plain, watched = train(None), train(callback)
    for name, weights in plain.policy.state_dict().items():
        assert torch.equal(weights, watched.policy.state_dict()[name])
    logged = map(json.loads, (tmp_path / "progress.json").read_text().splitlines())
    alphas = [line["landscape/alpha"] for line in logged if "landscape/alpha" in line]
    assert alphas == pytest.approx([1, 1], abs=0.05)
    assert [entry["timesteps"] for entry in callback.history] == [192, 384]

    watched.save(tmp_path / "model")
    watched.get_vec_normalize_env().save(tmp_path / "vecnormalize.pkl")
    from_file = load(tmp_path / "model", env).problem(env, horizon=10)
    assert measure(callback.problem()) == measure(from_file)


def test_the_callback_says_when_it_will_be_rare():
    from fractal_torch import LandscapeCallback

    model = sb3.A2C("MlpPolicy", "Pendulum-v1")
    with pytest.warns(fe.Notice, match="every 2,250,000 steps"):
        model.learn(5, callback=LandscapeCallback(seeding))
