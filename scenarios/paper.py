"""Every example and figure of "Fractal Landscapes in Policy Optimization" (NeurIPS 2023)."""

import importlib.util
import warnings

import appendix_c3
import example4_1
import example4_3
import figure2
import figure3
import figure4
import figure5
import figure6
import figure7
import theorem

import fractal_engine as fe


def scenario(seed: int = 0, hopper: bool = True) -> fe.Scenario:
    parts = [theorem, example4_1, example4_3, figure2, figure3, figure4]
    if hopper and importlib.util.find_spec("mujoco"):
        parts.append(figure5)
    elif hopper:
        notice = "Figure 5 (the hopper) is skipped: it needs `pip install 'fractal-engine[mujoco]'`"
        warnings.warn(notice, fe.Notice, stacklevel=1)
    parts += [figure6, figure7, appendix_c3]
    studies = {name: study for part in parts for name, study in part.scenario(seed).studies.items()}
    return fe.Scenario(studies, seed=seed)
