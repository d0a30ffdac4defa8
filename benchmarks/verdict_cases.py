"""Problems whose verdict, and often whose exponent, is known without running `Holder`."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import attrs
import numpy as np

import fractal_engine as fe
from fractal_control import (
    MLP,
    Absolute,
    Acrobot,
    Gaussian,
    Linear,
    Logistic,
    Pendulum,
    Quadratic,
    Saturating,
    Uniform,
)

Rng = np.random.Generator


@attrs.frozen
class Case:
    """`build` draws a problem, so that each seed sees another θ wherever the truth allows it."""

    name: str
    build: Callable[[Rng], fe.Problem]
    verdict: str
    why: str
    alpha: float | None = None


@attrs.frozen
class Rule(fe.System):
    move: Callable[[Any, Any], Any]
    ends: Callable[[Any], Any] = lambda state: False

    def step(self, state: fe.Array, action: fe.Array) -> Any:
        return self.move(state, action)

    def done(self, state: fe.Array) -> Any:
        return self.ends(state)


@attrs.frozen
class Law(fe.Policy):
    choose: Callable[[Any, Any], Any]

    def act(self, theta: fe.Array, observation: fe.Array) -> Any:
        return self.choose(theta, observation)


@attrs.frozen
class Price(fe.Cost):
    pay: Callable[[Any, Any, Any], Any]

    def __call__(self, state: fe.Array, action: fe.Array, next_state: fe.Array) -> Any:
        return self.pay(state, action, next_state)


@attrs.frozen
class SinglePendulum(Pendulum):
    """Observes in float32, as Gymnasium's does."""

    def observe(self, state: fe.Array) -> fe.Array:
        return state.astype(np.float32)


def formula(function: Callable[[Any], Any], theta: Any, compiled: bool = True) -> fe.Problem:
    """J(θ) = function(θ)."""
    policy = Law(lambda theta, _: function(theta))
    cost = Price(lambda s, a, n: a[0])
    return fe.Problem(Rule(lambda s, a: s), policy, cost, theta, 0.0, 1, 1, compiled=compiled)


def saturating(alpha: float, rng: Rng, gain: float = 2.0) -> fe.Problem:
    """Example 4.1, pushed off 0 by θ."""
    gain *= rng.uniform(0.8, 1.25)
    policy = Law(lambda theta, s: gain * s + theta)
    return fe.Problem(Saturating(), policy, Absolute(), 0.0, gamma=gain**-alpha)


def uniform(alpha: float, rng: Rng) -> fe.Problem:
    """Example 4.3."""
    gain = rng.uniform(1.5, 2.5)
    return fe.Problem(Saturating(), Uniform(), Absolute(1.0), (gain, 0.0), gamma=gain**-alpha)


def weierstrass(
    alpha: float,
    rng: Rng,
    *,
    base: int = 7,
    size: int = 1,
    unit: float = 1.0,
    height: float = 1.0,
    trend: Callable[[Any], Any] = lambda x: 0.0,
) -> fe.Problem:
    """J = trend(x) + height · Σ γ^n cos(base^n πx), with γ = base^−α and x = Σθ / (unit √size)."""

    def move(state: Any, action: Any) -> Any:
        x, started = state
        return np.array([np.where(started > 0, base * x % 2, action[0]), 1.0])

    def pay(state: Any, action: Any, following: Any) -> Any:
        return height * np.cos(np.pi * following[0]) + (1 - state[1]) * trend(action[0])

    policy = Law(lambda theta, _: np.sum(theta) / (unit * math.sqrt(size)))
    theta = unit * rng.uniform(0.3, 1.0, size) * rng.choice([-1, 1], size)
    return fe.Problem(Rule(move), policy, Price(pay), theta, (0.0, 0.0), gamma=base**-alpha)


def logistic(theta: float, gamma: float, rng: Rng, horizon: int = 1000, **more: Any) -> fe.Problem:
    start = rng.uniform(0.2, 0.8) if theta != 3.83 else 0.9
    policy = more.pop("policy", Linear())
    return fe.Problem(Logistic(), policy, Quadratic(), theta, start, gamma, horizon, **more)


def pendulum(rng: Rng, gamma: float = 0.9, width: int = 8, **changes: Any) -> fe.Problem:
    network = MLP((2, width, 1))
    theta = rng.normal(0, 0.05 * math.sqrt(8 / width), network.size)
    problem = fe.Problem(Pendulum(), network, Quadratic((1, 0.1), 0.001), theta, None, gamma, 300)
    return problem.replace(**changes)


def balanced(rng: Rng, system: fe.System, **changes: Any) -> fe.Problem:
    """A pendulum held upright, off its target, by linear feedback."""
    theta = np.array([-10, -2, 0.5]) * rng.uniform(0.9, 1.1, 3)
    cost = Quadratic((1, 0.1), 0.001)
    return fe.Problem(system, Linear(bias=True), cost, theta, (0.1, 0), 0.99, 200, **changes)


def acrobot(gamma: float, rng: Rng, **settings: Any) -> fe.Problem:
    cost = Quadratic((1, 1, 0.1, 0.1), 0.005)
    theta = rng.normal(0, 0.05, 40)
    return fe.Problem(Acrobot(**settings), MLP((4, 8, 1)), cost, theta, None, gamma, 1000)


def regulator(rng: Rng, unit: float = 1.0, offset: float = 0.0) -> fe.Problem:
    cost = Price(lambda s, a, n: s[0] ** 2 + (a[0] / unit) ** 2 + offset)
    system = Rule(lambda s, a: s + a / unit)
    return fe.Problem(system, Linear(), cost, -unit * rng.uniform(0.2, 0.4), 1.0, 0.9, 200)


def drift(rng: Rng, cost: Callable[[Any, Any, Any], Any], gamma: float = 0.99) -> fe.Problem:
    """s' = s + θ, until s passes 1: the number of steps is a staircase in θ."""
    system = Rule(lambda s, a: s + a, lambda s: s[0] > 1)
    policy = Law(lambda theta, _: theta)
    return fe.Problem(system, policy, Price(cost), rng.uniform(0.02, 0.05), 0.0, gamma, 500)


def growth(rng: Rng, unit: float = 1.0, **changes: Any) -> fe.Problem:
    """s' = θs with float32 weights, until s passes 10."""
    system = Rule(lambda s, a: a * s, lambda s: s[0] > 10)
    policy = Law(lambda theta, _: 1.01 * _single(theta / unit))
    theta = unit * rng.uniform(1.03, 1.09)
    return fe.Problem(system, policy, Quadratic(), theta, 1.0, 0.99, 60, **changes)


def _faint_sum(theta: Any) -> Any:
    """A parabola, and 1e-6 of a Weierstrass function with α = 0.05."""
    terms = np.arange(36)
    return 10 * theta[0] ** 2 + 1e-6 * np.sum(3 ** (-0.05 * terms) * np.sin(3.0**terms * theta[0]))


def _single(values: Any) -> Any:
    return values.astype(np.float32).astype(np.float64)


def _network(theta: Any, observation: Any) -> Any:
    return MLP().act(theta, observation)


def _rough_cases() -> list[Case]:
    closed = "closed form"
    cases = [
        Case(f"Example 4.1, α = {a}", partial(saturating, a), "fractal", closed, a)
        for a in (0.05, 0.15, 0.32, 0.5, 0.7, 0.9)
    ]
    cases += [
        Case(f"Weierstrass, α = {a}", partial(weierstrass, a, base=b), "fractal", closed, a)
        for a, b in ((0.05, 7), (0.2625, 7), (0.5, 3), (0.75, 5), (0.9, 3))
    ]
    variants: dict[str, dict[str, Any]] = {
        "θ near 1e-3": {"unit": 1e-3},
        "θ near 1e3": {"unit": 1e3},
        "offset by 1e6": {"trend": lambda x: 1e6},
        "100 parameters": {"size": 100},
        "10,000 parameters": {"size": 10_000},
        "1e-4 of it under a smooth term": {"height": 1e-4, "trend": lambda x: np.exp(x)},
        "1e-8 of it under a smooth term": {"height": 1e-8, "trend": lambda x: np.exp(x)},
    }
    cases += [
        Case(f"Weierstrass, {name}", partial(weierstrass, 0.4, **options), "fractal", closed, 0.4)
        for name, options in variants.items()
    ]
    chaos = "λ > −ln γ"
    single = Law(lambda theta, s: theta * _single(s))
    return [
        *cases,
        Case("Example 4.3, α = 0.26", partial(uniform, 0.26), "fractal", closed, 0.26),
        Case(
            "√θ, on one side only",
            lambda _: formula(lambda t: np.sqrt(np.maximum(t[0], 0)), 0),
            "fractal",
            closed,
            0.5,
        ),
        Case(
            "1e-6 of α = 0.05 under a smooth term, in plain Python",
            lambda r: formula(_faint_sum, r.uniform(0.3, 0.9), compiled=False),
            "fractal",
            closed,
            0.05,
        ),
        Case("logistic 3.9, γ = 0.8", partial(logistic, 3.9, 0.8), "fractal", chaos),
        Case("logistic 3.9, γ = 0.9", partial(logistic, 3.9, 0.9), "fractal", chaos),
        Case("logistic 3.9, γ = 0.99", partial(logistic, 3.9, 0.99), "fractal", chaos),
        Case("logistic 3.9, γ = 1", partial(logistic, 3.9, 1.0), "fractal", chaos),
        Case(
            "logistic 3.9, float32 observation",
            partial(logistic, 3.9, 0.9, policy=single),
            "fractal",
            chaos,
        ),
        Case(
            "logistic 3.83, γ = 0.9", partial(logistic, 3.83, 0.9), "fractal", "chaotic transient"
        ),
        Case("acrobot, γ = 0.99", partial(acrobot, 0.99), "fractal", chaos),
    ]


def _smooth_cases() -> list[Case]:
    analytic, slow, rounded = "analytic", "λ < −ln γ", "smooth but for rounding"
    builders: list[tuple[str, Callable[[Rng], fe.Problem], str]] = [
        ("linear-quadratic", regulator, analytic),
        ("linear-quadratic, θ near 1e-3", partial(regulator, unit=1e-3), analytic),
        ("linear-quadratic, θ near 1e3", partial(regulator, unit=1e3), analytic),
        ("linear-quadratic, offset by 1e6", partial(regulator, offset=1e5), analytic),
        (
            "a stationary point",
            lambda _: formula(lambda t: 1 + np.sum((t - 1) ** 2), np.ones(3)),
            analytic,
        ),
        ("a saddle", lambda _: formula(lambda t: t[0] * t[1], (0, 0)), analytic),
        (
            "a kink",
            lambda _: formula(lambda t: 1 + abs(t[0] - 1) + np.sin(t[1]), (1, 2)),
            "Lipschitz",
        ),
        (
            "saturating at σ = 1e-7",
            lambda r: formula(lambda t: np.sin(1e7 * t[0]), r.uniform(0.5, 1)),
            analytic,
        ),
        (
            "cancellation to 1e-10",
            lambda r: formula(lambda t: (np.sin(t[0]) + 1e6) - 1e6, r.uniform(0.5, 1)),
            rounded,
        ),
        ("logistic 3.3, γ = 0.99", partial(logistic, 3.3, 0.99), slow),
        ("logistic 3.9, γ = 0.4", partial(logistic, 3.9, 0.4), slow),
        ("logistic 3.9, 15 steps", partial(logistic, 3.9, 0.99, horizon=15), "a polynomial"),
        ("pendulum", pendulum, slow),
        ("pendulum, 9,999 parameters", partial(pendulum, width=3333, horizon=50), slow),
        ("acrobot, γ = 0.7", partial(acrobot, 0.7), slow),
        ("acrobot, hanging", partial(acrobot, 0.9, upright=False), slow),
        ("pendulum, float32 observation", partial(pendulum, system=SinglePendulum()), rounded),
        (
            "pendulum, float32 action",
            partial(pendulum, policy=Law(lambda t, s: _single(_network(t, s)))),
            rounded,
        ),
        (
            "pendulum, float32 weights",
            partial(pendulum, policy=Law(lambda t, s: _network(_single(t), s))),
            rounded,
        ),
        ("balancing, float32 observation", partial(balanced, system=SinglePendulum()), rounded),
        (
            "pendulum, float32 hidden in plain Python",
            partial(
                pendulum,
                policy=Law(lambda t, s: _network(t, _single(s))),
                compiled=False,
                horizon=40,
            ),
            rounded,
        ),
        ("pendulum, noisy policy", partial(pendulum, policy=Gaussian(MLP(), 0.3)), slow),
        (
            "linear-quadratic, noisy policy",
            lambda r: regulator(r).replace(policy=Gaussian(Linear(), 0.5)),
            analytic,
        ),
    ]
    return [Case(name, build, "smooth", why) for name, build, why in builders]


def _other_cases() -> list[Case]:
    built = "by construction"
    return [
        Case(
            "a constant",
            lambda r: formula(lambda t: 3.0 + 0 * t[0], r.normal(size=2)),
            "flat",
            built,
        ),
        Case(
            "sin² + cos²",
            lambda r: formula(lambda t: np.sin(t[0]) ** 2 + np.cos(t[0]) ** 2, r.normal()),
            "flat",
            built,
        ),
        Case(
            "saturated actions",
            lambda r: formula(lambda t: np.clip(t[0], -1, 1), r.uniform(2, 3)),
            "flat",
            built,
        ),
        Case(
            "a start on a jump",
            lambda _: formula(lambda t: np.sin(t[1]) + (t[0] > 1), (1, 2)),
            "jumps",
            built,
        ),
        Case(
            "a jump 1e-6 away",
            lambda _: formula(lambda t: np.sin(t[1]) + (t[0] > 1 + 1e-6), (1, 2)),
            "jumps",
            built,
        ),
        Case(
            "termination, cost 1 a step", partial(drift, cost=lambda s, a, n: 1.0), "jumps", built
        ),
        Case(
            "termination, smooth cost",
            partial(drift, cost=lambda s, a, n: 1 + s[0] ** 2),
            "jumps",
            built,
        ),
        Case(
            "termination, low stairs on a steep slope",
            partial(drift, cost=lambda s, a, n: s[0] ** 2, gamma=0.8),
            "jumps",
            built,
        ),
        Case("termination, float32 weights near 1e3", partial(growth, unit=1e3), "jumps", built),
        Case(
            "termination, float32 hidden in plain Python",
            partial(growth, compiled=False),
            "jumps",
            built,
        ),
        Case(
            "a start on a jump in 1 direction of 8",
            lambda _: formula(lambda t: t[0] + (np.min(t) > 0), np.zeros(3), compiled=False),
            "jumps",
            built,
        ),
        Case(
            "a start on a jump, float32 and offset by 1e6",
            lambda _: formula(lambda t: 1e6 + np.where(_single(t)[0] > 0.5, 1, 0) + t[0], 0.5),
            "jumps",
            built,
        ),
    ]


CASES = [*_rough_cases(), *_smooth_cases(), *_other_cases()]
