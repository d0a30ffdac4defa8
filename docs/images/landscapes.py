"""Draws the README's picture: one plane of acrobot policies, at three discounts."""

import io
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import fractal_engine as fe
from fractal_control import MLP, Acrobot, Quadratic
from fractal_estimators import Plane
from fractal_reports import curve

GAMMAS = 0.8, 0.9, 0.99
policy = MLP((4, 8, 1))
theta = np.random.default_rng(0).normal(0, 0.05, policy.size)
problem = fe.Problem(Acrobot(), policy, Quadratic((1, 1, 0.1, 0.1), 0.005), theta, horizon=300)
planes = [fe.estimate(problem.replace(gamma=g), Plane(span=(-1, 1), points=401)) for g in GAMMAS]


def draw(figure: Figure) -> None:
    maps, lines = figure.subplots(2, len(GAMMAS), height_ratios=(3.2, 1))
    for gamma, plane, above, below in zip(GAMMAS, planes, maps, lines, strict=True):
        # By rank, since J spans decades.
        ranks = plane["J"].argsort(axis=None).argsort().reshape(plane["J"].shape)
        above.imshow(ranks.T, cmap="magma", aspect="auto", extent=(-1, 1, -1, 1), origin="lower")
        above.axhline(0, color="white", linewidth=0.6, linestyle=(0, (4, 3)))
        above.set_title(f"γ = {gamma}", fontsize=10)
        curve(below, plane["x"], plane["J"][:, len(plane["y"]) // 2], color="#51127c", lw=0.8)
        below.margins(x=0)
        above.set_axis_off()
        below.set_axis_off()


picture = io.BytesIO()
fe.Figure("Landscapes", draw, size=(8.4, 3.6)).plot().savefig(picture, dpi=140)
Image.open(picture).convert("RGB").quantize(96).save(
    Path(__file__).with_suffix(".png"), optimize=True
)
