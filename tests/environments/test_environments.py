"""Compiled equivalents, and environments run as they are, against Gymnasium's own loop."""

import functools
import subprocess
import sys

import cloudpickle
import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import fractal_engine as fe
from fractal_control import MLP, Linear
from fractal_engine.fingerprint import fingerprint
from fractal_estimators import Lyapunov
from fractal_gym import Categorical, Environment, GymPendulum, problem_for, system_for

pytestmark = pytest.mark.filterwarnings("error::fractal_engine.Notice")

CLASSIC = ["Pendulum-v1", "Acrobot-v1", "CartPole-v1", "MountainCarContinuous-v0"]


class Drift(gymnasium.Env):
    """x' = 0.9x + a + noise, with reward −x², and a hidden x."""

    observation_space = spaces.Dict(near=spaces.Box(-9, 9, (1,), float), side=spaces.Discrete(2))
    action_space = spaces.Box(-1, 1, (1,), float)

    def __init__(self, decay=0.9):
        self.decay = decay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.normal()
        return self.seen(), {}

    def seen(self):
        return {"near": np.array([np.tanh(self.x)]), "side": int(self.x > 0)}

    def step(self, action):
        self.x = self.decay * self.x + action[0] + 0.1 * self.np_random.normal()
        return self.seen(), -(self.x**2), False, False, {}


class Unseeded(Drift):
    def step(self, action):
        return super().step(action + np.random.default_rng().normal())


def gymnasiums_return(env, act, seed, gamma, steps):
    observation, _ = env.reset(seed=seed)
    total = 0
    for step in range(steps):
        action = act(spaces.flatten(env.observation_space, observation).astype(float))
        if isinstance(env.action_space, spaces.Discrete):
            action = int(action[0])
        else:
            action = np.clip(action, env.action_space.low, env.action_space.high)
            action = action.astype(env.action_space.dtype)
        observation, reward, terminated, truncated, _ = env.step(action)
        total += gamma**step * float(reward)
        if terminated or truncated:
            break
    return total


def policy_for(system):
    choices = getattr(system.made.action_space, "n", None)
    network = MLP((system.observation_size, 8, choices or system.action_size), bias=True)
    theta = np.random.default_rng(0).normal(0, 0.5, network.size)
    return (Categorical(network) if choices else network), theta


@pytest.mark.parametrize("env_id", CLASSIC)
def test_an_equivalent_takes_gymnasiums_steps(env_id):
    system, env = system_for(env_id), gymnasium.make(env_id).unwrapped
    assert system.time_limit == gymnasium.spec(env_id).max_episode_steps
    env.reset(seed=4)
    np.testing.assert_array_equal(system.reset(4), env.state)
    # Over the whole range of states, with its walls, speed limits and goals.
    reach = {
        "Pendulum-v1": (9, 8),
        "Acrobot-v1": (3.14, 3.14, 12, 28),
        "CartPole-v1": (2.6, 3, 0.25, 3),
    }
    high = np.array(reach.get(env_id, (0.6, 0.07)))
    low = -high if env_id in reach else np.array([-1.2, -0.07])
    margin = 1e-9 if env_id in reach else 1e-7  # The car's state is rounded to float32.
    rng, endings = np.random.default_rng(0), set()
    for _ in range(1000):
        env.reset()
        state = rng.uniform(low, high)
        env.state = state.copy()
        discrete = isinstance(env.action_space, spaces.Discrete)
        action = rng.integers(env.action_space.n) if discrete else rng.uniform(-3, 3, 1)
        observation, reward, terminated, *_ = env.step(action)
        action = np.array(action, float, ndmin=1)
        following = system.step(state, action)
        np.testing.assert_allclose(following, env.state, rtol=0, atol=margin)
        np.testing.assert_allclose(system.observe(following), observation, rtol=1e-7, atol=1e-7)
        assert system.reward(state, action, following) == pytest.approx(reward, abs=1e-12)
        assert system.done(following) == terminated
        endings.add(terminated)
    assert len(endings) == (1 if env_id == "Pendulum-v1" else 2)


@pytest.mark.parametrize("as_is", [False, True])
@pytest.mark.parametrize("env_id", [*CLASSIC, "MountainCar-v0", "FrozenLake-v1"])
def test_j_is_minus_gymnasiums_return(env_id, as_is):
    system = Environment(env_id) if as_is else system_for(env_id)
    policy, theta = policy_for(system)
    problem = problem_for(system, policy, theta, gamma=0.9, seeds=[1, 2])
    act, env = functools.partial(policy.act, theta), gymnasium.make(env_id)
    expected = np.mean([gymnasiums_return(env, act, seed, 0.9, 10_000) for seed in (1, 2)])
    exact = isinstance(system, Environment)
    found = fe.objective(problem, [theta, 2 * theta, theta])
    assert found[0] == found[2] == pytest.approx(-expected, rel=1e-12 if exact else 1e-5)
    assert fe.ClosedLoop.of(problem).compiles("step") == (not exact)


def test_only_an_unmodified_environment_gets_an_equivalent(monkeypatch):
    def heavier():
        env = gymnasium.make("Pendulum-v1")
        env.unwrapped.m = 2.0
        return env

    stock = gymnasium.spec("Pendulum-v1").entry_point
    for name, more in {
        "Moon-v0": {"kwargs": {"g": 1.6}},
        "Short-v0": {"max_episode_steps": 7},
        "Scaled-v0": {
            "additional_wrappers": (gymnasium.wrappers.ClipReward.wrapper_spec(min_reward=-1),)
        },
    }.items():
        spec = gymnasium.envs.registration.EnvSpec(name, stock, **more)
        monkeypatch.setitem(gymnasium.registry, name, spec)
    assert isinstance(system_for("Pendulum-v1"), GymPendulum)
    assert isinstance(system_for("Short-v0"), GymPendulum)
    assert system_for("Short-v0").time_limit == 7
    modified = [
        system_for("Pendulum-v1", {"g": 1.6}),
        *map(system_for, [heavier, "Moon-v0", "Scaled-v0"]),
    ]
    assert all(isinstance(system, Environment) for system in modified)
    assert modified[0].digest == modified[2].digest != Environment("Pendulum-v1").digest
    assert modified[3].digest != Environment("Pendulum-v1").digest


def test_ones_own_wrapped_and_noisy_environment_runs_here_and_in_another_process(tmp_path):
    def make():
        limited = gymnasium.wrappers.TimeLimit(Drift(), 30)
        return gymnasium.wrappers.TransformReward(limited, lambda reward: 2 * reward)

    theta = np.array([-0.5, 0.1, -0.1])
    problem = problem_for(make, Linear(3, 1), theta, gamma=1, seeds=5)
    expected = gymnasiums_return(make(), lambda seen: theta[None] @ seen, 5, 1, 1000)
    assert problem.horizon == 30
    assert fe.objective(problem, [theta])[0] == pytest.approx(-expected, rel=1e-12)
    copy = cloudpickle.loads(cloudpickle.dumps(problem.system))
    assert copy.made is not problem.system.made
    np.testing.assert_array_equal(copy.reset(5), problem.starts[0])


def test_an_id_that_only_this_process_knows_still_travels(monkeypatch):
    spec = gymnasium.envs.registration.EnvSpec("Drift-v0", Drift, kwargs={"decay": 0.5})
    with monkeypatch.context() as patch:
        patch.setitem(gymnasium.registry, "Drift-v0", spec)
        shipped = cloudpickle.dumps(Environment("Drift-v0"))
    assert cloudpickle.loads(shipped).made.unwrapped.decay == 0.5


def test_a_horizon_may_pass_the_time_limit():
    returns = [
        fe.objective(
            problem_for(system, Linear(3, 1), np.zeros(3), gamma=1, horizon=300), [[0] * 3]
        )
        for system in (GymPendulum(), Environment("Pendulum-v1"))
    ]
    assert returns[0] == pytest.approx(returns[1], rel=1e-9)


def test_the_fingerprint_follows_the_environment():
    same = [fingerprint(Environment(Drift)) for _ in range(2)]
    assert same[0] == same[1] != fingerprint(Environment(Drift, options={"decay": 0.8}))
    assert fingerprint(Environment("CartPole-v1")) == fingerprint(Environment("CartPole-v1"))


def test_float32_is_noticed():
    for env, rounding in (Environment("Pendulum-v1"), 2.0**-24), (Drift, 2.0**-53):
        problem = problem_for(env, Linear(3, 1), [0.1, 0.2, 0.3], horizon=9)
        assert fe.ClosedLoop.of(problem).rounding == rounding


def test_what_needs_a_restored_state_says_so():
    problem = problem_for(Drift, Linear(3, 1), np.zeros(3), horizon=9)
    with pytest.raises(fe.InputError, match="can only be reset"):
        fe.estimate(problem, Lyapunov())
    with pytest.raises(fe.PluginError, match="cannot be put into a given state"):
        fe.objective(problem.replace(start=problem.start + np.eye(8)[5]), [np.zeros(3)])


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        (Unseeded, "does not repeat itself"),
        (lambda: gymnasium.wrappers.NormalizeObservation(gymnasium.make("Pendulum-v1")), "freeze"),
        ("Pendulum-v7", "provides versioned environments"),
        ("Nowhere-v0", "MODULE:ID"),
        ("no_such_module:Env-v0", "no_such_module"),
        (Drift(), "by a function that makes it"),
        (dict, "must return one gymnasium.Env"),
    ],
)
def test_a_bad_environment_gets_one_line(source, complaint):
    with pytest.raises(fe.InputError, match=complaint) as caught:
        system_for(source)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("make", [system_for, Environment])
def test_a_continuous_action_for_a_discrete_space_is_refused(make):
    problem = problem_for(make("CartPole-v1"), Linear(4, 1), np.ones(4))
    with pytest.raises(fe.InputError, match="Categorical"):
        fe.objective(problem, [np.ones(4)])


def test_categorical_draws_with_the_softmaxs_probabilities():
    class Chosen(fe.Cost):
        def __call__(self, state, action, next_state):
            return 10.0 ** action[0]

    class Still(fe.System):
        def step(self, state, action):
            return state

    probabilities = np.array([0.2, 0.5, 0.3])
    policy, theta = Categorical(Linear(1, 3)), np.log(probabilities) + 700
    problem = fe.Problem(Still(), policy, Chosen(), theta, [1.0], 1, 1000, paths=100)
    # The standard error of the mean is 0.14.
    mean = fe.objective(problem, [theta])[0] / 1000
    assert mean == pytest.approx(probabilities @ [1, 10, 100], abs=0.55)
    assert fe.objective(problem.replace(paths=0), [theta])[0] == pytest.approx(10_000)
    assert fe.ClosedLoop.of(problem).compiles("act", "log_density")
    densities = [policy.log_density(theta, np.ones(1), np.array([i])) for i in range(3)]
    np.testing.assert_allclose(np.exp(densities), probabilities)


def test_discovery_imports_no_heavy_library():
    script = (
        "import sys, fractal_engine as fe; assert not fe.discover().problems; "
        "print(*{'gymnasium', 'mujoco', 'torch', 'stable_baselines3'} & set(sys.modules))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout == "\n"
