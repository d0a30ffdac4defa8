"""The verdict: whether J has a gradient, at which scales, and why."""

import math
from typing import Any

import attrs
import numpy as np

import fractal_engine as fe

from . import fields
from .neighbourhood import Neighbourhood, centre_of, optional_direction
from .regression import fit_line
from .verdicts import rules
from .verdicts.jumps import parting_step
from .verdicts.ladder import RUNG, logarithm, typical
from .verdicts.rules import Finding, between, judge
from .verdicts.scaling import find_roughness, fit_power
from .verdicts.survey import Survey, begin_survey

PRECISIONS = ("auto", "double", "extended")
_WANTED_MARGIN = 0.015
_MOST_DRAWS = 1024


@attrs.frozen
class Holder(fe.Estimator):
    """The Hölder exponent α of J at θ, and a verdict on it, at scales that it chooses itself.

    σ is the standard deviation of each parameter's step. The result holds:
        verdict: "smooth", "fractal", "jumps", "flat" or "inconclusive", for σ from `sigma_low` to
            `sigma_high`, with a sentence of `reason` and one of `advice`.
        alpha, alpha_low, alpha_high: α, at most 1, and its 95% interval.
        slope: The paper's k, the slope of log Var J against log σ, over the same scales.
        smooth_below: The largest σ at which a gradient describes J; 0 if there is none.
        jump_sigma, jump_size, jump_step: For "jumps": the nearest one that was found, and the time
            step at which the paths part.
        sigma, variance, increment, residual, floor, local_alpha, changes: The evidence, by scale.

    Attributes:
        over: "theta", or "start" for the exponent of V in the state.
        direction: Samples along this direction only.
        precision: "double", "extended", or "auto" for extended where float64 leaves it open.
        budget: Roughly the most values of J to sample. By default 30,000 for a small compiled
            problem, and down to 900 for a costly one.
    """

    over: str = "theta"
    direction: tuple[float, ...] | None = attrs.field(default=None, converter=optional_direction)
    precision: str = "auto"
    budget: int | None = fields.whole(None, least=100)

    def check(self, problem: fe.Problem) -> None:
        centre_of(problem, self.over, self.direction)
        if self.precision not in PRECISIONS:
            raise fe.InputError(
                f"precision must be one of {', '.join(PRECISIONS)}, not {self.precision!r}"
            )
        if self.precision == "extended" and not _can_extend(problem):
            raise fe.InputError(
                "extended precision needs a system, a policy and a cost that compile, in float64"
            )

    def estimate(self, problem: fe.Problem, rng: np.random.Generator) -> fe.Estimate:
        extended = self.precision == "extended"
        around = Neighbourhood(problem, fe.draw_seed(rng), self.over, self.direction, extended)
        survey, finding = yield from self._settle(around)
        if self.precision == "auto" and _can_extend(problem):
            survey, finding = yield from self._extend_if_open(survey, finding)
        if finding.doubt == "plateau":
            finding = yield from self._at_lower_gamma(survey, finding)
        if finding.verdict == "fractal" and problem.horizon and finding.smooth_below > 1e-14:
            finding = yield from self._at_longer_horizon(survey, finding)
        if finding.verdict in ("fractal", "jumps") and problem.stochastic:
            finding = yield from _with_other_noise(survey, finding)
        step = None
        if finding.jump:
            step = yield from parting_step(around, finding.jump)
            reason = f"{finding.reason}; the paths part at step {step}."
            finding = attrs.evolve(finding, reason=reason)
        return _result(survey, finding, step)

    def _allowance(self, around: Neighbourhood) -> int:
        if self.budget:
            return self.budget
        return min(max(_affordable(around), 900), 30_000)

    def _settle(self, around: Neighbourhood) -> fe.Rounds[tuple[Survey, Finding]]:
        """Adds directions for as long as more of them could narrow the interval."""
        allowance = self._allowance(around)
        survey = yield from begin_survey(around, allowance)
        most = min(_MOST_DRAWS, allowance // len(survey.scales))
        while survey.ladder and 1.5 * len(survey.changes) <= most:
            rough = find_roughness(survey.ladder)
            if not rough or rough.decades < rules.NARROW - 1 or rough.fit.margin < _WANTED_MARGIN:
                break
            if rough.fit.scatter > 10 * rough.fit.sampling:
                break
            survey = yield from survey.grown(min(4 * len(survey.changes), most))
        return survey, (yield from judge(survey))

    def _extend_if_open(
        self, survey: Survey, finding: Finding
    ) -> fe.Rounds[tuple[Survey, Finding]]:
        """Extended precision doubles the decades: at any price if the floor hides most of them, and
        where it is cheap if the answer is open or the interval wide."""
        around, ladder = attrs.evolve(survey.around, extended=True), survey.ladder
        if ladder is None or survey.spread:
            return survey, finding
        vague = finding.verdict == "fractal" and not finding.smooth_below
        vague = vague and finding.fit is not None and finding.fit.margin > _WANTED_MARGIN
        buried = np.count_nonzero(ladder.step > ladder.floor) < len(ladder.sigma) / 2
        # Compiling for extended precision takes a few milliseconds for each operation.
        cheap = _affordable(around) >= 900 and fe.ClosedLoop.of(around.problem).operations < 150
        if not (vague or finding.doubt == "range") or not (buried or cheap):
            return survey, finding
        longer, second = yield from self._settle(around)
        return (survey, finding) if vague and second.verdict != "fractal" else (longer, second)

    def _at_lower_gamma(self, survey: Survey, finding: Finding) -> fe.Rounds[Finding]:
        """Near γ = 1, chaos is a plateau, as noise is. A lower γ gives only chaos a slope."""
        problem, ladder = survey.around.problem, survey.ladder
        rough = ladder and find_roughness(ladder)
        decay = max(-math.log(problem.gamma), 2 / problem.steps)
        for gamma in (round(math.exp(-factor * decay), 4) for factor in (4, 16)):
            if ladder and rough and gamma > 0.01:
                around = attrs.evolve(survey.around, problem=problem.replace(gamma=gamma))
                _, lower = yield from self._settle(around)
                if lower.verdict == "fractal" and lower.fit:
                    reason = (
                        f"J is as rough as noise for {between(ladder, rough.extent)}, and the "
                        f"cause is chaos, since at γ = {gamma} it has α = {lower.fit.alpha:.2f}."
                    )
                    # The top of a plateau is bent by saturation, which here outweighs its slope.
                    run = rough.extent[: 1 + 2 * len(rough.extent) // 3]
                    fit = fit_power(ladder.sigma, ladder.residuals, run)
                    found = rules.fractal(survey, ladder, attrs.evolve(rough, fit=fit), reason)
                    return attrs.evolve(found, advice=lower.advice, run=rough.extent)
        return finding

    def _at_longer_horizon(self, survey: Survey, finding: Finding) -> fe.Rounds[Finding]:
        """Every finite sum is smooth in the end. If the horizon sets where, it is too short."""
        problem = survey.around.problem
        around = attrs.evolve(survey.around, problem=problem.replace(horizon=2 * problem.steps))
        ladder = (yield from begin_survey(around, self._allowance(around))).ladder
        tops = [ladder.span(band)[1] for band in ladder.bands] if ladder else []
        if any(abs(math.log10(top / finding.smooth_below)) < 1.5 for top in tops):
            return finding
        return attrs.evolve(
            finding,
            verdict="inconclusive",
            reason=f"{finding.reason[:-1]}, which the horizon of {problem.horizon} steps decides.",
            advice="Give a longer horizon, or none, to see the landscape of the whole sum.",
            smooth_below=math.nan,
        )


def _affordable(around: Neighbourhood) -> int:
    """How many values of J take one core about half a second."""
    per_step = fe.ClosedLoop.of(around.problem).operations * (25 if around.extended else 1)
    return int(2e9 / (max(per_step, 1) * fe.Returns(around.problem).steps_per_row))


def _can_extend(problem: fe.Problem) -> bool:
    loop = fe.ClosedLoop.of(problem)
    return loop.compiles("observe", "act", "step", "cost", "done") and loop.rounding < 1e-15


def _with_other_noise(survey: Survey, finding: Finding) -> fe.Rounds[Finding]:
    """What belongs to the expectation, and not to these paths, is there on other paths too."""
    around, ladder = survey.around, survey.ladder
    assert ladder is not None
    scales = np.array([0.0, *ladder.scales])
    draws = min(len(ladder.changes), 16)
    job = attrs.evolve(around.returns(around.cloud(scales, range(draws))), seed=around.seed + 1)
    values = (yield job)["J"].reshape(draws, -1)
    gap = attrs.evolve(ladder, changes=ladder.changes[:draws] - (values[:, 1:] - values[:, :1]))
    if finding.jump:
        # A jump of the expectation lies at the same place on every path.
        pair = fe.Listed([finding.jump.before, finding.jump.after])
        rows = yield attrs.evolve(around.returns(pair), seed=around.seed + 1)
        if np.ptp(rows["J"]) > 0.3 * finding.jump.size:
            return finding
    elif np.median((gap.residual / ladder.residual)[finding.run]) < 0.5:
        return finding
    return rules.undecided(
        f"the roughness changes with the {around.problem.paths} paths of noise, so it is Monte "
        "Carlo error, under which the expectation may be smooth",
        "Raise the problem's `paths`, or set it to 0 to study the policy without its noise.",
        finding.run,
    )


def _evidence(survey: Survey, run: range) -> dict[str, Any]:
    ladder = survey.ladder
    if ladder is None:
        return dict.fromkeys(("slope", "sigma_low", "sigma_high"), math.nan)
    with np.errstate(over="ignore"):
        variance = ladder.changes[:, 2:].var(axis=0, ddof=1)
    usable = [index for index in run if 0 < variance[index] < np.inf]
    slope = math.nan
    if len(usable) > 1:
        slope, _ = fit_line(np.log10(ladder.sigma[usable]), np.log10(variance[usable]))
    sigma_low, sigma_high = ladder.span(run) if run else (math.nan, math.nan)
    increment = typical(ladder.changes[:, 2:])
    changing = np.where(increment > 1e-290, logarithm(increment), np.nan)
    return {
        "slope": slope,
        "sigma_low": sigma_low,
        "sigma_high": sigma_high,
        "sigma": ladder.sigma,
        "variance": variance,
        "increment": np.where(increment > 1e-290, increment, 0.0),
        "residual": np.where(ladder.residual > 1e-290, ladder.residual, 0.0),
        "floor": ladder.floor,
        "local_alpha": np.gradient(changing, RUNG),
        "changes": ladder.changes[:, 2:],
    }


def _result(survey: Survey, finding: Finding, jump_step: int | None) -> fe.Result:
    alpha, low, high = finding.exponents
    values = {
        "verdict": finding.verdict,
        "alpha": alpha,
        "alpha_low": low,
        "alpha_high": high,
        "smooth_below": finding.smooth_below,
        "reason": finding.reason,
        "advice": finding.advice,
        "J": survey.value,
        "precision": "extended" if survey.around.extended else "double",
        "samples": survey.rollouts,
        "diverged": np.isnan(survey.changes).sum() + np.isnan(survey.centre[0]).sum(),
        **_evidence(survey, finding.run),
    }
    if jump := finding.jump:
        values |= {"jump_sigma": jump.sigma, "jump_size": jump.size, "jump_step": jump_step}
    by_scale = ("variance", "increment", "residual", "floor", "local_alpha")
    axes = dict.fromkeys(by_scale, ("sigma",)) | {"changes": ("direction", "sigma")}
    return fe.Result(values).labelled(
        headline=("verdict", "alpha", "alpha_low", "alpha_high", "slope", "smooth_below"),
        axes={name: dims for name, dims in axes.items() if name in values},
    )
