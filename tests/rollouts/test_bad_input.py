"""Bad input gets one line that names the cause, and the place in the user's code."""

import numpy as np
import pytest

import fractal_engine as fe
from fractal_control import MLP, Linear, Logistic, Pendulum, Quadratic
from plugin_parts import objective, problem_of

GOOD = fe.Problem(Pendulum(), MLP(), Quadratic(), np.zeros(24), horizon=5)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"theta": np.zeros(23)}, "theta has length 23, but MLP takes 24"),
        ({"theta": np.zeros((2, 12))}, "one flat array"),
        ({"theta": [0, np.nan]}, r"theta must be finite, but holds NaN at \[1\]"),
        ({"theta": "0.5"}, "theta must be real numbers"),
        *(({"gamma": gamma}, r"gamma must be .* \(0, 1\]") for gamma in (0, 1.1, np.nan, "0.9")),
        ({"gamma": 1, "horizon": None}, "needs a horizon"),
        ({"gamma": 1 - 1e-12, "horizon": None}, "over the limit"),
        *(({"horizon": steps}, "horizon must be a whole") for steps in (0, 2.5, np.inf, 10**400)),
        ({"start": [[0, 1], [2]]}, "rows of equal length"),
        ({"start": [0, np.inf]}, "infinity"),
        ({"start": [0, 1, 2]}, "takes 2 observations, but the system gives 3"),
        ({"system": Pendulum}, r"write Pendulum\(\)"),
        ({"cost": abs}, "cost must be an fe.Cost"),
        ({"cost": Quadratic((1, 2, 3))}, r"state weights have shape \(3,\)"),
        ({"policy": Linear(), "theta": np.zeros(3)}, "length 3 does not fit 2 observations"),
        ({"policy": Linear(), "theta": np.zeros(4)}, r"Pendulum.step .*\(lengths 2, 2\)"),
    ],
)
def test_bad_problems(changes, words):
    with pytest.raises(fe.InputError, match=words) as caught:
        objective(GOOD.replace(**changes))
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("thetas", "words"),
    [
        (np.zeros(24), r"thetas must be a 2-D array of shape \(n, 24\).*\[theta\]"),
        ([[0.0] * 24, [0.0]], "thetas must be real numbers"),
        (np.zeros((3, 23)), "each theta must have length 24"),
        (np.full((1, 24), np.nan), "NaN"),
    ],
)
def test_bad_thetas(thetas, words):
    with pytest.raises(fe.InputError, match=words):
        fe.objective(GOOD, thetas)


def test_a_flat_array_lists_the_values_of_a_single_parameter():
    problem = fe.Problem(Logistic(), Linear(), Quadratic(0, 1), 3.9, start=0.5, horizon=1)
    assert fe.objective(problem, [2, 4, 6]).tolist() == [1, 4, 9]


def test_no_thetas_give_no_values():
    assert fe.objective(GOOD, np.zeros((0, 24))).shape == (0,)


@pytest.mark.parametrize(
    ("step", "error", "words"),
    [
        (lambda self, s, a: s[:1], fe.InputError, r"return shape \(2,\), but .* \(1,\)"),
        (lambda self, s, a: s[:, None], fe.InputError, r"returned shape \(2, 1\)"),
        (lambda self, s, a: None, fe.InputError, "not None"),
        (lambda self, s, a: [s[0], a], fe.InputError, "numbers in a flat array"),
        (lambda self, s, a: s * 1j, fe.InputError, "numbers in a flat array"),
        (lambda self, s, a: s + a[1], fe.InputError, "does not fit the shape"),
        (lambda self, s, a: np.eye(3) @ s, fe.InputError, "does not fit the shape"),
        (lambda self, s, a: self.missing, fe.PluginError, "AttributeError"),
    ],
)
def test_bad_steps_are_named_by_file_and_line(step, error, words):
    with pytest.raises(error, match=words) as caught:
        objective(problem_of(type("Mine", (fe.System,), {"step": step})()))
    assert f"{__file__}:{step.__code__.co_firstlineno}" in str(caught.value)
    assert "Mine.step" in str(caught.value)
    assert "\n" not in str(caught.value)
