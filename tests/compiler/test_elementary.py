"""Elementary functions against mpmath. ULP_SAMPLES=20000 with `-s` gives the manual's table."""

import itertools
import math
import os

import numpy as np
import pytest
import scipy.special

from kernels import EXACT, arguments, assert_same_bits, compiled, in_blocks, ufunc, ulps

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

SAMPLES = int(os.environ.get("ULP_SAMPLES", 150))
_SIZES = [0, 5e-324, 1e-310, 2.3e-308, 1e-20, 0.5, 1, 1.5, 2, 3, 710, 746, 2.0**53, 1e300, 1.7e308]
SPECIAL = np.array([sign * x for x in [*_SIZES, math.inf] for sign in (1.0, -1.0)] + [math.nan])


def special(function):
    return np.array(list(itertools.product(SPECIAL, repeat=function.nin))).T


@pytest.mark.parametrize("name", EXACT)
def test_within_four_ulp_as_scalars_and_blocks(name):
    args = arguments(name, SAMPLES)
    found = compiled(ufunc(name), *args)
    errors = ulps(name, args, found)
    print(f"\n{name}: {errors.max():.2f} ulp over {len(errors):,} points")
    assert errors.max() <= 4, [arg[errors.argmax()] for arg in args]
    assert_same_bits(in_blocks(ufunc(name), *args), found)


@pytest.mark.parametrize("run", [compiled, in_blocks])
@pytest.mark.parametrize("function", [*map(ufunc, EXACT), np.logaddexp, scipy.special.expit])
def test_zeros_subnormals_infinities_and_nan(function, run):
    args = special(function)
    found, expected = run(function, *args), function(*args)
    np.testing.assert_allclose(found, expected, rtol=1e-15, atol=1e-323)
    assert_same_bits(found[expected == 0], expected[expected == 0])


@pytest.mark.parametrize("run", [compiled, in_blocks])
@pytest.mark.parametrize("function", [np.fmod, np.remainder, np.floor_divide])
def test_remainders_are_exact(function, run):
    rng = np.random.default_rng(0)
    y = rng.normal(size=6000) * 2.0 ** rng.integers(-40, 40, 6000)
    multiples = np.rint(rng.normal(size=6000) * 2.0 ** rng.integers(0, 60, 6000)) * y
    x = np.concatenate([multiples, np.nextafter(multiples, 0), rng.permutation(y) * 1e9])
    for args in (x, np.tile(y, 3)), special(function):
        assert_same_bits(run(function, *args), function(*args))


_EXACT = (
    "add subtract multiply divide negative absolute sqrt square reciprocal floor ceil trunc rint "
    "sign copysign heaviside less less_equal greater greater_equal equal not_equal logical_and "
    "logical_or logical_xor logical_not isnan isinf isfinite signbit deg2rad rad2deg"
)


@pytest.mark.parametrize("name", _EXACT.split())
def test_exact_operations_equal_numpy(name):
    args = special(ufunc(name))
    assert_same_bits(compiled(ufunc(name), *args), ufunc(name)(*args))


@pytest.mark.parametrize("function", [np.minimum, np.maximum, np.fmin, np.fmax])
def test_extremes_treat_nan_as_numpy_does(function):
    def against_constants(x):
        return np.stack([function(x, 1.0), function(1.0, x), function(x, np.nan)], axis=-1)

    args = special(function)
    np.testing.assert_array_equal(compiled(function, *args), function(*args))
    np.testing.assert_array_equal(compiled(against_constants, SPECIAL), against_constants(SPECIAL))


@pytest.mark.parametrize("exponent", [-2, -1, 0, 0.5, 1, 2, 3, 4, 5, 1.5])
def test_constant_powers(exponent):
    x = np.concatenate([SPECIAL, np.random.default_rng(0).normal(0, 3, 1000)])
    found = compiled(lambda x: x**exponent, x)
    np.testing.assert_allclose(found, x**exponent, rtol=4 * 2.0**-53, atol=1e-323)
