"""Analyses that draw and word the estimators' results, and the helpers to write more of them.

Nothing here imports Matplotlib until a figure is drawn.
"""

import fractal_engine as fe

from .drawing import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    VERDICT_COLOURS,
    curve,
    envelope,
    heatmap,
    legend,
    note,
)
from .panels import Panel, figures
from .words import contrasts, symbol

__all__ = [
    "BLUE",
    "GREEN",
    "GREY",
    "ORANGE",
    "PURPLE",
    "VERDICT_COLOURS",
    "Panel",
    "contrasts",
    "curve",
    "envelope",
    "figures",
    "heatmap",
    "legend",
    "note",
    "symbol",
]


@fe.hookimpl
def fractal_plugins() -> list[type]:
    return []
