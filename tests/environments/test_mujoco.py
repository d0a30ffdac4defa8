"""The MuJoCo system, against Gymnasium's own stepping."""

import pickle
import sys

import attrs
import gymnasium
import numpy as np
import pytest

import fractal_engine as fe
from fractal_control import MLP, Linear
from fractal_estimators import Lyapunov
from fractal_gym import MuJoCo, Reward

mujoco = pytest.importorskip("mujoco")
pytestmark = pytest.mark.filterwarnings("error::fractal_engine.Notice", "ignore:.*out of date")

MODELS = [
    "Ant-v5",
    "HalfCheetah-v5",
    "Hopper-v4",
    "Hopper-v5",
    "Humanoid-v5",
    "HumanoidStandup-v5",
    "InvertedDoublePendulum-v5",
    "InvertedPendulum-v5",
    "Pusher-v5",
    "Reacher-v5",
    "Swimmer-v5",
    "Walker2d-v5",
]


@attrs.frozen
class Upright(fe.Cost):
    system: MuJoCo

    def __call__(self, state, action, next_state):
        action = self.system.applied(action)
        return 1.25 - self.system.observe(state)[0] + 0.001 * action @ action


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    """Gymnasium's own environments leave MuJoCo's log in the current folder."""
    monkeypatch.chdir(tmp_path)


def linear_problem(system, scale, **more):
    policy = Linear(system.observation_size, system.action_size)
    theta = np.random.default_rng(0).normal(0, scale, policy.size)
    return fe.Problem(system, policy, Reward(system), theta, **more)


@pytest.mark.parametrize("env_id", MODELS)
def test_every_step_is_gymnasiums_own_bit_for_bit(env_id):
    system, env = MuJoCo(env_id), gymnasium.make(env_id).unwrapped
    observation, _ = env.reset(seed=3)
    state = system.reset(3)
    rng = np.random.default_rng(0)
    for _ in range(300 if env_id == "Hopper-v5" else 40):
        np.testing.assert_array_equal(system.observe(state), observation)
        action = rng.uniform(env.action_space.low, env.action_space.high)
        observation, reward, terminated, *_ = env.step(action)
        # Another row in between must leave no trace.
        system.step(system.start, -action)
        following = system.step(state, action)
        assert system.reward(state, action, following) == reward
        assert system.done(following) == terminated
        state = following


@pytest.mark.parametrize("env_id", MODELS)
def test_the_compiled_return_is_that_of_gymnasiums_loop(env_id):
    system, env = MuJoCo(env_id), gymnasium.make(env_id)
    problem = linear_problem(system, 0.01, start=system.reset(1), gamma=0.9, horizon=15)
    weights = problem.theta.reshape(system.action_size, -1)
    observation, _ = env.reset(seed=1)
    expected = 0
    for step in range(15):
        action = np.clip(weights @ observation, env.action_space.low, env.action_space.high)
        observation, reward, terminated, *_ = env.step(action)
        expected += 0.9**step * reward
        if terminated:
            break
    assert fe.objective(problem, [problem.theta])[0] == pytest.approx(-expected, rel=1e-7)
    assert fe.ClosedLoop.of(problem).threaded


def test_the_default_start_has_no_reset_noise():
    observation, _ = gymnasium.make("Hopper-v5", reset_noise_scale=0).reset(seed=0)
    system = MuJoCo("Hopper-v5")
    np.testing.assert_array_equal(system.observe(system.start), observation)
    assert system.dt == 0.008


def test_results_do_not_depend_on_batches_threads_or_pickling():
    problem = linear_problem(MuJoCo("Hopper-v5"), 0.5, horizon=60)
    thetas = problem.theta + np.random.default_rng(1).normal(0, 0.1, (40, len(problem.theta)))
    together = fe.objective(problem, thetas, workers=2, chunk_rows=7)
    np.testing.assert_array_equal(fe.objective(problem, thetas, workers=1), together)
    copy = pickle.loads(pickle.dumps(problem.system))
    np.testing.assert_array_equal(copy.step(copy.start, np.ones(3))[:13], _first_step(problem))


def _first_step(problem):
    return problem.system.step(problem.start, np.ones(3))[:13]


@pytest.mark.parametrize("env_id", ["HalfCheetah-v5", "Ant-v5"])
def test_a_blow_up_is_nan_and_leaves_no_log(env_id, tmp_path, capfd):
    system = MuJoCo(env_id)
    wild = system.displace(system.start, 1e9 + 0 * system.difference(system.start, system.start))
    states = system.step_batch(np.array([wild, system.start]), np.zeros((2, system.action_size)))
    assert np.isnan(states[0]).all()
    assert np.isfinite(states[1]).all()
    assert np.isfinite(system.step(system.start, np.zeros(system.action_size))).all()
    problem = linear_problem(system, 0.1, start=wild, horizon=5)
    with pytest.warns(fe.Notice, match="diverged"):
        assert np.isnan(fe.objective(problem, [problem.theta])[0])
    assert not list(tmp_path.iterdir())
    assert capfd.readouterr() == ("", "")
    assert mujoco.MjLogConfig.get().logto_console


def test_termination_and_clipping_are_choices():
    def cost(**choices):
        system = MuJoCo("Hopper-v5", **choices)
        # A constant action of 5 at each motor throws the hopper down.
        theta = np.concatenate([np.zeros(33), np.full(3, 5.0)])
        problem = fe.Problem(system, Linear(11, 3, True), Upright(system), theta, None, 1, 200)
        return fe.objective(problem, [theta])[0]

    endless = cost(terminate=False)
    assert cost(terminate=False, clip_actions=False) - endless == pytest.approx(200 * 0.003 * 24)
    assert cost() < endless / 10


def test_a_start_on_the_joint_limits_gives_no_false_exponent():
    """The paper's draws have exponents of 0.06 to 0.13."""
    system = MuJoCo("Hopper-v5", terminate=False)
    policy = MLP((11, 64, 3))
    for seed in range(6):
        theta = np.random.default_rng(seed).normal(0, 10, policy.size)
        problem = fe.Problem(system, policy, Upright(system), theta, horizon=350)
        assert 0 < fe.estimate(problem, Lyapunov(), seed)["exponent"] < 0.2
        # Across the jump, twins 1e-8 apart end about 1 apart: an exponent of 18 for that step.
        first = fe.estimate(problem, Lyapunov(steps=2), seed)["exponent"]
        assert first < 6


def test_another_model_has_another_digest(tmp_path):
    stock = gymnasium.make("Hopper-v5").unwrapped.fullpath
    with open(stock) as file:  # noqa: PTH123
        (tmp_path / "own.xml").write_text(file.read().replace('damping="1"', 'damping="2"'))
    own = MuJoCo("Hopper-v5", options={"xml_file": str(tmp_path / "own.xml")})
    assert own.digest != MuJoCo("Hopper-v5").digest == MuJoCo("Hopper-v5").digest


def test_bad_input_is_named(monkeypatch):
    with pytest.raises(fe.InputError, match="not one of Gymnasium's own MuJoCo"):
        MuJoCo("Pendulum-v1")
    with pytest.raises(fe.InputError, match="Did you mean: `Hopper`"):
        MuJoCo("Hoper-v5")
    system = MuJoCo("Hopper-v5")
    with pytest.raises(fe.InputError, match="actions of length 3"):
        fe.objective(
            fe.Problem(system, Linear(11, 1), Reward(system), np.zeros(11)), [np.zeros(11)]
        )
    for name in [name for name in sys.modules if name.startswith("gymnasium.envs.mujoco")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "mujoco", None)
    with pytest.raises(fe.InputError, match=r"pip install 'fractal-engine\[mujoco\]'"):
        MuJoCo("Hopper-v5")
