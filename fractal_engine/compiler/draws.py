"""Random numbers as pure functions of a key and a counter, both whole numbers below 2^52.

The generator is SplitMix64 (Steele, Lea and Flood, 2014), started from the mixed key. These are the
plain forms; `elementary.py` has the compiled ones.
"""

from typing import Any

import numpy as np

from ..arrays import Array

GAMMA = 0x9E3779B97F4A7C15
MIX = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))
LAST_SHIFT = 31


def _mix(word: Array) -> Array:
    for shift, factor in MIX:
        word = (word ^ (word >> np.uint64(shift))) * np.uint64(factor)
    mixed: Array = word ^ (word >> np.uint64(LAST_SHIFT))
    return mixed


def _word(key: Any, counter: Any) -> Array:
    key, counter = (np.asarray(x + 2.0**52, np.float64).view(np.uint64) for x in (key, counter))
    with np.errstate(over="ignore"):
        return _mix(_mix(key) + counter * np.uint64(GAMMA))


def uniform(key: Any, counter: Any) -> Array:
    """Strictly between 0 and 1."""
    return ((_word(key, counter) >> np.uint64(12)) + 0.5) * 2.0**-52


def normal(key: Any, counter: Any) -> Array:
    """Box and Muller's transform of the word's upper 40 bits and lower 24."""
    word = _word(key, counter)
    radius = np.sqrt(-2 * np.log(((word >> np.uint64(24)) + 0.5) * 2.0**-40))
    turn = ((word & np.uint64(2**24 - 1)) + 0.5) * 2.0**-24 - 0.5
    draw: Array = radius * np.sin(np.pi * turn)
    return draw


def keys(seed: int, indices: Any) -> Array:
    """One key for each index, unrelated to those of other seeds."""
    key = float(np.random.SeedSequence(seed).generate_state(1, np.uint64)[0] >> np.uint64(12))
    return (_word(key, np.asarray(indices, np.float64)) >> np.uint64(12)).astype(np.float64)
