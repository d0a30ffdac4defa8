"""Torch modules as policies, against the modules themselves."""

import copy
import sys

import cloudpickle
import numpy as np
import pytest

import fractal_engine as fe
from fractal_engine.fingerprint import fingerprint
from fractal_gym import Categorical
from fractal_torch import Network, TorchModule, from_torch
from fractal_torch.operations import ACTIVATIONS

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional
pytestmark = pytest.mark.filterwarnings("error::fractal_engine.Notice", "ignore:Convolving runs")


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


class OnPolicy(nn.Module):
    """Shaped like CleanRL's PPO agent, which has no `forward`."""

    def __init__(self):
        super().__init__()
        self.critic = nn.Sequential(nn.Linear(3, 8), nn.Tanh(), nn.Linear(8, 1))
        self.actor_mean = nn.Sequential(nn.Linear(3, 8), nn.Tanh(), nn.Linear(8, 1))
        self.actor_logstd = nn.Parameter(torch.zeros(1, 1))


class Squashed(nn.Module):
    """Shaped like CleanRL's SAC actor."""

    def __init__(self):
        super().__init__()
        self.fc1, self.fc_mean, self.fc_logstd = (
            nn.Linear(3, 64),
            nn.Linear(64, 1),
            nn.Linear(64, 1),
        )
        self.register_buffer("action_scale", torch.tensor([2.0]))

    def forward(self, x):
        x = F.relu(self.fc1(x.float()), inplace=True)
        return self.fc_mean(x), self.fc_logstd(x)

    def get_action(self, x):
        mean, log_std = self(x)
        self.normal = torch.distributions.Normal(mean, log_std.exp())
        drawn = self.normal.rsample()
        return drawn, self.normal.log_prob(drawn), torch.tanh(self.normal.mean) * self.action_scale


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last, self.gain = nn.Linear(6, 6), nn.Linear(3, 1), torch.tensor(0.5)

    def forward(self, x):
        x = torch.cat([x, 1 - x**2 / 4], dim=-1).view(x.size(0), -1)
        x += self.gain * self.first(x).sigmoid_()
        a, b = x.chunk(2, dim=1)
        return self.last(a * b.softmax(dim=-1))[:, 0].unsqueeze(-1).clamp(min=-2)


class Branching(nn.Module):
    def __init__(self):
        super().__init__()
        self.near, self.far = nn.Linear(3, 1), nn.Linear(3, 1)

    def forward(self, x):
        return self.near(x.float()) if x[0, 2].abs() < 5 else self.far(x)


class Convolving(nn.Sequential):
    def __init__(self):
        layers = nn.Unflatten(1, (1, 3)), nn.Conv1d(1, 4, 2), nn.BatchNorm1d(4), nn.Flatten()
        super().__init__(*layers, nn.Linear(8, 1))


def pendulum_return(act, steps=30, gamma=0.9):
    """Pendulum-v1 from reset(seed=0), with float64 observations."""
    import gymnasium

    env, total = gymnasium.make("Pendulum-v1").unwrapped, 0
    env.reset(seed=0)
    for step in range(steps):
        angle, speed = env.state
        with torch.no_grad():
            action = act(torch.tensor(np.array([[np.cos(angle), np.sin(angle), speed]])))
        total += gamma**step * env.step(action.numpy().ravel())[1]
    return total


def assert_acts_like(agent, act, compiled):
    problem = agent.problem("Pendulum-v1", gamma=0.9, horizon=30)
    assert isinstance(agent.policy, Network if compiled else TorchModule)
    assert fe.objective(problem, [agent.theta])[0] == pytest.approx(
        -pendulum_return(act), rel=1e-11
    )
    assert fe.ClosedLoop.of(problem).compiles("act") == compiled


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_the_common_activations_compile(activation):
    layers = nn.Linear(3, 16), nn.LayerNorm(16), getattr(nn, activation)(), nn.Dropout(0.5)
    module = nn.Sequential(*layers, nn.Linear(16, 1, bias=False), nn.Tanh())
    agent = from_torch(module, 3)
    assert_acts_like(agent, copy.deepcopy(module).double().eval(), compiled=True)
    np.testing.assert_array_equal(
        agent.theta, nn.utils.parameters_to_vector(module.parameters()).detach()
    )


def test_cleanrl_style_agents_compile_without_their_critic_or_noise():
    module = OnPolicy()
    agent = from_torch(module, 3, forward="actor_mean")
    assert {name.partition(".")[0] for name in agent.policy.layout} == {"actor_mean"}
    assert_acts_like(agent, module.actor_mean.double(), compiled=True)

    actor = Squashed()
    actor.get_action(torch.zeros(1, 3))
    agent = from_torch(actor, 3, forward=lambda actor, x: actor.get_action(x)[2])
    assert list(agent.policy.layout) == ["fc1.weight", "fc1.bias", "fc_mean.weight", "fc_mean.bias"]
    actor.double()
    assert_acts_like(agent, lambda x: 2 * actor.fc_mean(actor.fc1(x).relu()).tanh(), compiled=True)


def test_functional_and_in_place_code_compiles():
    module = Residual()
    assert_acts_like(from_torch(module, 3), module.double(), compiled=True)


def test_the_callers_module_and_random_numbers_are_untouched():
    actor = Squashed()
    before, state = copy.deepcopy(actor.state_dict()), torch.get_rng_state()
    agent = from_torch(actor, 3, forward=lambda actor, x: actor.get_action(x)[2])
    action = agent.act([1, 0, 0])
    assert torch.equal(torch.get_rng_state(), state)
    assert actor.training
    assert all(p.requires_grad and p.dtype == torch.float32 for p in actor.parameters())
    assert all(torch.equal(value, before[name]) for name, value in actor.state_dict().items())
    assert torch.distributions.Distribution._validate_args
    with torch.no_grad():
        actor.fc1.weight.zero_()
        actor.action_scale.zero_()
    assert agent.act([1, 0, 0]) == action


@pytest.mark.parametrize("kind", [OnPolicy, Convolving])
def test_theta_can_be_some_of_the_parameters(kind):
    module = kind()
    forward, last = ("actor_mean", "actor_mean.2") if kind is OnPolicy else ("__call__", "4")
    whole = from_torch(module, 3, forward=forward)
    part = from_torch(module, 3, forward=forward, parameters=last)
    assert len(part.theta) == 9
    assert part.act([1, 2, 3]) == whole.act([1, 2, 3])
    shifted = part.policy.act(part.theta + np.eye(9)[8], np.array([1.0, 2, 3]))
    assert shifted == pytest.approx(whole.act([1, 2, 3]) + 1)


@pytest.mark.parametrize(("kind", "why"), [(Branching, "by bool"), (Convolving, "conv1d")])
def test_other_modules_run_through_torch_whatever_the_batch(kind, why):
    module = kind()
    with pytest.warns(fe.Notice, match=why):
        agent, again = from_torch(module, 3), from_torch(module, 3)
    module.double().eval()
    act = (
        module
        if kind is Convolving
        else lambda x: (module.near if abs(x[0, 2]) < 5 else module.far)(x)
    )
    assert_acts_like(agent, act, compiled=False)
    assert len(agent.theta) == sum(parameter.numel() for parameter in module.parameters())

    problem = agent.problem("Pendulum-v1", horizon=10)
    thetas = agent.theta + np.random.default_rng(0).normal(0, 0.1, (9, len(agent.theta)))
    together = fe.objective(problem, thetas, workers=1)
    assert [fe.objective(problem, [theta])[0] for theta in thetas] == together.tolist()
    assert fingerprint(agent.policy) == fingerprint(again.policy)
    shipped = cloudpickle.loads(cloudpickle.dumps(agent.policy))
    assert shipped.act(thetas[0], np.ones(3)) == agent.policy.act(thetas[0], np.ones(3))


def test_logits_become_discrete_actions():
    module = nn.Linear(4, 2)
    problem = from_torch(module, 4).problem("CartPole-v1")
    assert isinstance(problem.policy, Categorical)
    chooser = from_torch(module, 4, forward=lambda module, x: module(x).argmax(dim=1))
    values = [
        fe.objective(each, [each.theta]) for each in (problem, chooser.problem("CartPole-v1"))
    ]
    assert values[0] == values[1]


def test_bad_modules_get_one_line(monkeypatch):
    outside = nn.Linear(3, 1)
    for module, options, complaint in [
        (Squashed(), {}, "returns a tuple"),
        (Squashed(), {"forward": lambda actor, x: actor.get_action(x)[0]}, "different actions"),
        (OnPolicy(), {}, "forward"),
        (OnPolicy(), {"forward": "actor_mean", "parameters": "critic"}, "no parameter 'critic'"),
        (nn.Linear(4, 1), {}, r"fails on a batch of shape \(1, 3\)"),
        (outside, {"forward": lambda _, x: outside(x)}, "depends on no parameter"),
        (outside.state_dict(), {}, "must be a torch.nn.Module"),
    ]:
        with pytest.raises(fe.InputError, match=complaint) as caught:
            from_torch(module, 3, **options)
        assert "\n" not in str(caught.value)
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(fe.InputError, match=r"pip install 'fractal-engine\[torch\]'"):
        from_torch(outside, 3)
