"""Names and settings in a reader's notation."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

import fractal_engine as fe

SYMBOLS = {
    "alpha": "α",
    "beta": "β",
    "critical_gamma": "γ*",
    "delta": "δ",
    "gamma": "γ",
    "predicted_alpha": "predicted α",
    "measured_alpha": "measured α",
    "sigma": "σ",
    "theta": "θ",
}
MOST_CONTRASTS = 2
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


def symbol(name: str) -> str:
    """γ for "gamma". A name without a symbol stays as it is."""
    return SYMBOLS.get(name, name)


def brief(value: Any) -> str:
    """A number to three digits."""
    return fe.readable(value, 3)


def discount(gamma: float) -> str:
    return f"γ = {fe.readable(gamma, 6)}"


def scales(low: float, high: float) -> str:
    return f"σ from {fe.readable(low, 2)} to {fe.readable(high, 2)}"


def _over_start(result: fe.Result) -> bool:
    overs = (value for name, value in result.settings.items() if name.endswith(".over"))
    return next(overs, "") == "start"


def height(result: fe.Result) -> str:
    """The discounted cost is J as a function of θ, and V as one of the start."""
    return "V" if _over_start(result) else "J"


def origin(result: fe.Result) -> str:
    return "the start" if _over_start(result) else "θ"


def indexed(name: str, index: int) -> str:
    """s₁ for index 0, as papers count."""
    return name + str(index + 1).translate(_SUBSCRIPTS)


def entry(result: fe.Result, over: str) -> str:
    """The symbol for the entry of θ, or of the start, that a sweep changes."""
    name = "θ" if over == "theta" else "s"
    alone = np.size(result.settings[over]) == 1
    return name if alone else indexed(name, result.settings["estimator.index"])


def names_of(results: Iterable[fe.Result]) -> tuple[str, ...]:
    return tuple(result.name for result in results)


def batches(items: Mapping[K, V], size: int) -> Iterator[dict[K, V]]:
    """The items, `size` at a time."""
    pairs = list(items.items())
    return (dict(pairs[first : first + size]) for first in range(0, len(pairs), size))


def study_of(result: fe.Result) -> str:
    """The study's name in its own store. In a comparison, `name` also has the store's."""
    return str(result.settings.get("study", result.name))


def grouped(
    results: Iterable[fe.Result], key: Callable[[fe.Result], K]
) -> dict[K, list[fe.Result]]:
    """The results by their key, in the order in which each key first comes."""
    groups: dict[K, list[fe.Result]] = {}
    for result in results:
        groups.setdefault(key(result), []).append(result)
    return groups


def contrasts(results: Sequence[fe.Result]) -> list[str]:
    """A short label for each result that tells it from the others, such as "γ = 0.9".

    Where one or two plain settings do not, the labels are the studies' names.
    """
    varying = [name for name in fe.varying_settings(results) if name != "steps"]
    plain = [
        name
        for name in varying
        if all(np.size(np.array(each.settings.get(name), object)) == 1 for each in results)
    ]
    labels = [
        ", ".join(_stated(name, each.settings[name]) for name in plain if name in each.settings)
        for each in results
    ]
    if 0 < len(plain) <= MOST_CONTRASTS and len(set(labels)) == len(labels):
        return labels
    return [result.name for result in results]


def _stated(name: str, value: object) -> str:
    text = fe.readable(np.ravel(np.array(value, object))[0])
    if name in ("store", "system", "policy", "cost", "estimator"):
        return text
    return f"{symbol(name.rpartition('.')[2])} = {text}"
