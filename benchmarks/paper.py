"""Runs the paper's scenario, and writes the tables in docs/paper.md from its results.

python benchmarks/paper.py [STORE]
"""

import math
import re
import sys
import tempfile
from pathlib import Path

import numpy as np

import fractal_engine as fe
from fractal_estimators import Lyapunov

PAGE = Path(__file__).parents[1] / "docs" / "paper.md"
SLOPES = {"pendulum": (3, 1.980), "acrobot": (4, 0.8631), "hopper": (5, 0.5036)}
LOGISTIC = {3.3: -0.619, 3.5: -0.872, 3.6: 0.183, 3.83: -0.369, 3.9: 0.496, 4: math.log(2)}
SPECTRA = {
    "Hénon": ("exponents", (0.41922, -1.62319)),
    "Lorenz": ("exponents_per_time", (0.9056, 0, -14.5723)),
    "Rössler": ("exponents_per_time", (0.0714, 0, -5.3943)),
}


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def show(values, digits=3):
    return ", ".join(f"{value:z.{digits}f}".replace("-", "−") for value in np.atleast_1d(values))


def spread(result, digits=2):
    median, low, high = (show(result[name], digits) for name in ("median", "low", "high"))
    return f"{median} ({low} to {high})"


def draws(result):
    undefined = f", {result['undefined']} without a value" if result["undefined"] else ""
    return f"{result['draws']}{undefined}"


def named(store, prefix):
    return [(name.removeprefix(prefix), store[name]) for name in store if name.startswith(prefix)]


def slopes(store):
    rows = []
    for system, (figure, published) in SLOPES.items():
        one = store[f"Figure {figure}e: {system}, γ = 0.9"]
        many = store[f"Spread of k: {system}, γ = 0.9"]
        x, y = np.log(one["sigma"]), np.log(one["variance"])
        windows = (y[2:] - y[:-2]) / (x[2:] - x[:-2])
        extremes = " to ".join(show(end, 2) for end in (windows.min(), windows.max()))
        ours = [show(one["slope"]), extremes, spread(many), draws(many)]
        rows.append([f"{figure}e, {system}", show(published, 4), *ours])
    header = ["Figure", "Paper", "Seed 0", "Its two-decade windows", "Over θ0", "Draws"]
    return table(header, rows)


def pattern(store):
    rows = [
        [f"k, {name}", spread(result), f"{np.mean(result['value'] < 1.95):.0%}", draws(result)]
        for name, result in named(store, "Spread of k: ")
    ]
    rows += [
        [f"λ, {name}", spread(result, 3), "", draws(result)]
        for name, result in named(store, "Spread of λ: ")
    ]
    return table(["Quantity", "Over θ0", "k below 1.95", "Draws"], rows)


def theorem(store):
    names = "exponent", "critical_gamma", "predicted_alpha", "measured_alpha"
    rows = [
        [label + name, *(show(result[each], 4) for each in names)]
        for prefix, label in [("Example ", "Example "), ("Theorem 4.2: ", "")]
        for name, result in named(store, prefix)
        if "measured_alpha" in result
    ]
    return table(["Case", "λ", "γ*", "Predicted α", "Measured α"], rows)


def references(store):
    alpha = -math.log(0.6) / math.log(7)
    cases = [
        ("Weierstrass α", alpha, store["Figure 7: exponent of the function"]["alpha"]),
        (
            "Weierstrass dimension",
            2 - alpha,
            store["Figure 7: dimension of the graph"]["dimension"],
        ),
        ("Weierstrass β", alpha, store["Appendix C.3: Weierstrass function"]["beta"]),
    ]
    logistic = fe.ScenarioFile.load("figure2").module.logistic
    cases += [
        (f"Logistic λ, θ = {theta}", value, fe.estimate(logistic(theta), Lyapunov())["exponent"])
        for theta, value in LOGISTIC.items()
    ]
    for system, (name, values) in SPECTRA.items():
        unit = "per step" if name == "exponents" else "per unit time"
        cases.append((f"{system} spectrum, {unit}", values, store[f"Spectrum: {system}"][name]))
    rows = [[case, show(known), show(ours)] for case, known, ours in cases]
    ((_, lemma),) = named(store, "Lemma 4.1: ")
    rows.append(
        ["Lemma 4.1, right side less left", "0", f"{lemma['residual']:.0e}".replace("-", "−")]
    )
    return table(["Quantity", "Known", "Ours"], rows)


def uncertainty(store):
    rows = []
    for name, result in named(store, "Appendix C.3: "):
        sums = result["accumulated"][np.isin(result["iteration"], (10**2, 10**4, 10**6))]
        rows.append([name, show(result["beta"]), *(f"{total:,.2f}" for total in sums)])
    return table(["Surface", "β", "100 steps", "10,000", "1,000,000"], rows)


def main(path):
    store, text = fe.run("paper", path), PAGE.read_text(encoding="utf-8")
    if store.failed or "Figure 5e: hopper, γ = 0.9" not in store:
        sys.exit("The page needs every study of the scenario, the hopper's among them.")
    for part in slopes, pattern, theorem, references, uncertainty:
        start, end = f"<!-- {part.__name__} -->\n", "<!-- end -->"
        place = re.compile(f"{start}.*?{end}", re.DOTALL)
        text = place.sub(f"{start}{part(store)}\n{end}", text, count=1)
    PAGE.write_text(text, encoding="utf-8")
    print(PAGE)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1] if len(sys.argv) > 1 else Path(folder) / "paper.h5")
