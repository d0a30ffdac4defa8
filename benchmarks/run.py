"""The engine beside its peers, on this machine's cores, in float64. `make bench` runs it.

    python benchmarks/run.py [PART ...]

Without names, all parts run. Each has a process of its own, so that none profits from another.
"""

import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor

import chaos
import latency
import rollouts
import simulators
from harness import CORES, Row

PARTS = {
    "pendulum": (rollouts.small_network, "pendulum"),
    "acrobot": (rollouts.small_network, "acrobot"),
    "duffing": (rollouts.small_network, "Duffing"),
    "cart-pole": (rollouts.small_network, "cart-pole"),
    "logistic": (rollouts.small_network, "logistic map", 3),
    "64": (rollouts.wide_network, 64),
    "256": (rollouts.wide_network, 256),
    "stochastic": (rollouts.stochastic,),
    "gradient": (rollouts.policy_gradient,),
    "sweep": (chaos.sweep,),
    "spectrum": (chaos.spectrum,),
    "hopper": (simulators.hopper,),
    "figure-5": (simulators.figure_5,),
    "interpreted": (simulators.interpreted,),
    "cores": (simulators.two_cores,),
    "extended": (rollouts.extended,),
    "compile-pendulum": (latency.compiling, "pendulum"),
    "compile-acrobot": (latency.compiling, "acrobot"),
    "compile-wide": (latency.compiling_wide,),
    "compile-long": (latency.compiling_long,),
    "verdict-0.9": (latency.verdict, 0.9),
    "verdict-0.99": (latency.verdict, 0.99),
    "call": (latency.repeated_call,),
    "commands": (latency.command_line,),
}
COMPARED = "| Work | Engine | Unit | Against | Ratio | Target | Peak MB |"
TIMED = "| Wait | Time | Limit |"


def measure(name):
    function, *arguments = PARTS[name]
    return list(function(*arguments))


def duration(seconds):
    return f"{seconds * 1e6:.0f} µs" if seconds < 0.01 else f"{seconds:.2f} s"


def figure(rate):
    return f"{rate:#.3g}" if rate < 100 else f"{rate:,.0f}"


def cells(row):
    if not isinstance(row, Row):
        what, taken, limit = row
        return what, duration(taken) + " (missed)" * bool(taken > limit), duration(limit)
    peers = sorted(row.rates.items(), key=lambda pair: -pair[1])
    against = ", ".join(f"{peer} {figure(rate)}" for peer, rate in peers)
    ratio = f"{row.ratio:#.3g}x" + " (missed)" * bool(row.ratio < row.target)
    target, memory = f"{row.target:.2g}x", f"{row.memory:.0f}"
    return row.work, figure(row.ours), row.unit, against, ratio, target, memory


def main(names):
    if unknown := [name for name in names if name not in PARTS]:
        sys.exit(f"no part is named {unknown[0]}: there are {', '.join(PARTS)}")
    print(f"On {CORES} cores.")
    shown = None
    for name in names or PARTS:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            for row in pool.submit(measure, name).result():
                if (header := COMPARED if isinstance(row, Row) else TIMED) != shown:
                    shown = header
                    print(f"\n{header}\n{'| --- ' * (header.count('|') - 1)}|")
                print(f"| {' | '.join(cells(row))} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
