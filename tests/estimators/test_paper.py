import importlib.util
import sys

import numpy as np
import pytest

import fractal_engine as fe


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    scenario = fe.ScenarioFile.load("paper").build(hopper=False)
    return fe.run(scenario, tmp_path_factory.mktemp("paper") / "paper.h5", progress=False)


def test_every_part_runs(paper):
    assert not paper.failed
    # Holder climbs to steps as large as θ, where the logistic map does diverge.
    bounded = [result for result in paper.values() if "verdict" not in result]
    assert not any(result.get("diverged") for result in bounded)
    parts = [f"Figure {n}" for n in (2, 3, 4, 6, 7)] + [
        "Example 4.1",
        "Example 4.3",
        "Appendix C.3",
    ]
    assert all(any(name.startswith(part) for name in paper) for part in parts)


def test_pendulum_is_smooth(paper):
    assert np.abs(paper["Spread of k: pendulum, γ = 0.9"]["value"] - 2).max() < 0.05


def test_acrobot_shows_the_papers_pattern(paper):
    low, middle, high = (paper[f"Spread of k: acrobot, γ = {g}"] for g in (0.8, 0.9, 0.99))
    assert low["median"] == pytest.approx(2, abs=0.05)
    assert np.mean(middle["value"] < 1.95) > 0.5
    assert high["high"] < 0.5


def test_without_mujoco_one_notice_says_what_is_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "mujoco", None)
    with pytest.warns(fe.Notice, match=r"Figure 5.*fractal-engine\[mujoco\]") as notices:
        names = fe.ScenarioFile.load("paper").build().studies
    assert len(notices) == 1
    assert not any("hopper" in name for name in names)


@pytest.mark.skipif(not importlib.util.find_spec("mujoco"), reason="needs MuJoCo")
def test_hoppers_cost_against_gymnasium():
    import gymnasium

    studies = fe.ScenarioFile.load("paper").build().studies
    problem = studies["Figure 5e: hopper, γ = 0.9"].problem.replace(horizon=15)
    inner, outer = problem.theta[:704].reshape(64, 11), problem.theta[704:].reshape(3, 64)
    env = gymnasium.make("Hopper-v5", reset_noise_scale=0).unwrapped
    seen, total = env.reset(seed=0)[0], 0.0
    for step in range(15):
        action = np.clip(outer @ np.tanh(inner @ seen), -1, 1)
        total += 0.9**step * (1.25 - seen[0] + 0.001 * action @ action)
        seen = env.step(action)[0]
    loop = fe.ClosedLoop.of(problem)
    assert fe.objective(problem, [problem.theta])[0] == pytest.approx(total, rel=1e-6)
    assert loop.notices == []
    assert fe.ClosedLoop.of(problem) is loop, "stepping changed the problem's fingerprint"
