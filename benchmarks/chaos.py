"""Lyapunov exponents beside lyapax and pynamicalsys."""

import numpy as np

import fractal_engine as fe
from fractal_control import Idle, Linear, Logistic, Lorenz, Quadratic
from fractal_estimators import LyapunovSpectrum, LyapunovSweep
from harness import CORES, Row, best_seconds, load_jax, on_cores, peak_memory


def _compare(work, ours, peers, steps, target, agree):
    expected, memory = ours(), peak_memory()
    rate, rates = steps / best_seconds(ours) / 1e6, {}
    for name, ways in peers().items():
        for way in ways:
            assert agree(np.asarray(way()), expected), name
        rates[name] = max(steps / best_seconds(way) / 1e6 for way in ways)
    yield Row(work, rate, rates, target, memory)


def sweep(steps=5000):
    values = np.linspace(3.3, 4.0, 10_000, endpoint=False)
    problem = fe.Problem(Logistic(), Linear(), Quadratic(), 3.3, horizon=steps)
    settling = steps // 10

    def peers():
        jax = load_jax()
        from lyapax.sweep import sweep_lyapunov_spectrum
        from pynamicalsys import DiscreteDynamicalSystem

        def in_lyapax(every):
            @jax.jit
            def exponents(rates):
                return sweep_lyapunov_spectrum(
                    lambda x, p: p["r"] * x * (1 - x),
                    jax.numpy.array([0.9]),
                    {"r": rates},
                    dt=1.0,
                    n_steps=steps - settling,
                    renorm_every=every,
                    t_transient=float(settling),
                ).exponents[:, 0]

            def some(core, rates):
                return np.asarray(exponents(jax.device_put(rates, jax.devices()[core])))

            return lambda: on_cores(some, values, len(values) // CORES)

        system = DiscreteDynamicalSystem(model="logistic map")
        return {
            "lyapax": [in_lyapax(every) for every in (1, 10)],
            "pynamicalsys": [
                lambda: [system.lyapunov(0.9, steps, r, transient_time=settling) for r in values]
            ],
        }

    yield from _compare(
        "Lyapunov: 10,000 logistic parameters",
        lambda: fe.estimate(problem, LyapunovSweep(values))["exponent"],
        peers,
        len(values) * steps,
        4,
        lambda found, expected: np.median(abs(found.ravel() - expected)) < 0.01,
    )


def spectrum(steps=200_000, dt=0.01):
    problem = fe.Problem(Lorenz(dt=dt), Idle(), Quadratic(), theta=())
    settling = steps // 10

    def peers():
        jax = load_jax()
        import lyapax
        from lyapax.systems import lorenz
        from pynamicalsys import ContinuousDynamicalSystem

        def in_lyapax(every):
            @jax.jit
            def exponents(start):
                flow = lyapax.ode_problem(lorenz(), state0=start, dt=dt)
                return lyapax.lyapunov_spectrum(
                    flow, n_steps=steps - settling, renorm_every=every, t_transient=settling * dt
                ).exponents

            return lambda: np.asarray(exponents(jax.numpy.ones(3)))

        system = ContinuousDynamicalSystem(model="lorenz system")
        system.integrator("rk4", time_step=dt)
        return {
            "lyapax": [in_lyapax(every) for every in (10, 50)],
            "pynamicalsys": [
                lambda: system.lyapunov([1, 1, 1], steps * dt, [10, 28, 8 / 3], settling * dt)
            ],
        }

    yield from _compare(
        "Lyapunov: one Lorenz spectrum",
        lambda: fe.estimate(problem, LyapunovSpectrum(steps=steps))["exponents_per_time"],
        peers,
        steps,
        2,
        lambda found, expected: np.allclose(found, expected, atol=0.03),
    )
