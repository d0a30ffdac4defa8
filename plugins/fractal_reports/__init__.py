"""Analyses that draw and word the estimators' results, and the helpers to write more of them.

Nothing here imports Matplotlib until a figure is drawn.
"""

import fractal_engine as fe

from .analyses import Figures, Findings, OtherFigures, Tables, table_of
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
    level,
    log_axes,
    note,
    power_law,
)
from .panels import Panel, figures
from .words import contrasts, grouped, symbol

__all__ = [
    "BLUE",
    "GREEN",
    "GREY",
    "ORANGE",
    "PURPLE",
    "VERDICT_COLOURS",
    "Figures",
    "Findings",
    "OtherFigures",
    "Panel",
    "Tables",
    "contrasts",
    "curve",
    "envelope",
    "figures",
    "grouped",
    "heatmap",
    "legend",
    "level",
    "log_axes",
    "note",
    "power_law",
    "symbol",
    "table_of",
]


@fe.hookimpl
def fractal_plugins() -> list[type]:
    return [Findings, Figures, OtherFigures, Tables]
