"""Names and settings in a reader's notation."""

from collections.abc import Sequence

import numpy as np

import fractal_engine as fe

SYMBOLS = {
    "alpha": "α",
    "beta": "β",
    "critical_gamma": "γ*",
    "delta": "δ",
    "gamma": "γ",
    "predicted_alpha": "predicted α",
    "sigma": "σ",
    "theta": "θ",
}
MOST_CONTRASTS = 2


def symbol(name: str) -> str:
    """γ for "gamma". A name without a symbol stays as it is."""
    return SYMBOLS.get(name, name)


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
