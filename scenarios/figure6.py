"""Figure 6: the attractors of Lorenz and Rössler, with their Lyapunov spectra and Hénon's."""

import fractal_engine as fe
from fractal_control import Henon, Idle, Lorenz, Quadratic, Rossler
from fractal_estimators import LyapunovSpectrum, Trajectory


def free(system: fe.System) -> fe.Problem:
    return fe.Problem(system, Idle(), Quadratic(), theta=())


def scenario(seed: int = 0) -> fe.Scenario:
    orbit, spectrum = Trajectory(steps=8000, skip=1000), LyapunovSpectrum(steps=500_000)
    studies = {
        "Figure 6a: Lorenz attractor": fe.Study(free(Lorenz()), orbit),
        "Figure 6b: Rössler attractor": fe.Study(free(Rossler()), orbit),
        "Spectrum: Lorenz": fe.Study(free(Lorenz()), spectrum),
        "Spectrum: Rössler": fe.Study(free(Rossler()), spectrum),
        "Spectrum: Hénon": fe.Study(free(Henon()), spectrum),
    }
    return fe.Scenario(studies, seed=seed)
