"""The monitor as a Stable-Baselines3 callback."""

import io
import warnings
from collections.abc import Iterable

import numpy as np

import fractal_engine as fe
from fractal_gym import GymSystem, Source, system_for

from .checkpoints import read
from .monitor import keeping_random_numbers, measure, slow_steps
from .statistics import Statistics

try:
    from stable_baselines3.common.callbacks import BaseCallback
except ModuleNotFoundError:
    raise fe.InputError(
        "LandscapeCallback needs Stable-Baselines3: pip install stable-baselines3"
    ) from None

SHORTEST_INTERVAL = 20_000
_STEPS_PER_SLOW_STEP = 25
"""A step of training costs more than a step of the environment, so the share is under 4%."""


class LandscapeCallback(BaseCallback):
    """Logs what `measure` gives under `landscape/`, and changes nothing in the training.

    Args:
        env: The environment, by id or by a function that makes it with its wrappers. The callback
            makes its own, and takes VecNormalize's statistics from the model.
        every: The steps of training between two measurements. By default 20,000, or more where a
            measurement is slow.
        horizon, seeds: As for `Agent.problem`.

    Attributes:
        history: Each measurement, with its `timesteps`.
    """

    def __init__(
        self,
        env: Source | GymSystem,
        every: int | None = None,
        *,
        horizon: int | None = None,
        seeds: int | Iterable[int] = 0,
    ) -> None:
        super().__init__()
        with keeping_random_numbers():
            self.system = system_for(env)
        self.every = None if every is None else fe.whole_number(every, "every", most=10**15)
        self.horizon = horizon
        self.seeds = list(seeds) if isinstance(seeds, Iterable) else seeds
        self.history: list[dict[str, float]] = []
        self._interval = self._due = 0

    def problem(self) -> fe.Problem:
        """The model's landscape, as it is now."""
        saved = io.BytesIO()
        self.model.save(saved)
        wrapper, statistics = self.model.get_vec_normalize_env(), None
        if wrapper is not None and wrapper.norm_obs:
            statistics = Statistics.of(vars(wrapper), vars(wrapper.obs_rms), np.array)
        agent = read(saved, self.system, lambda *_: (statistics, "the model's VecNormalize"))
        return agent.problem(self.system, horizon=self.horizon, seeds=self.seeds)

    def _on_training_start(self) -> None:
        # A model that is not supported is refused now, and not hours into its training.
        with keeping_random_numbers():
            slow = _STEPS_PER_SLOW_STEP * slow_steps(self.problem())
        self._interval = self.every or max(SHORTEST_INTERVAL, slow)
        if not self.every and slow > SHORTEST_INTERVAL:
            message = f"the landscape is slow to measure, so that is done every {slow:,} steps"
            warnings.warn(f"{message}: `every` changes that", fe.Notice, stacklevel=1)
        self._plan()

    def _plan(self) -> None:
        self._due = (self.model.num_timesteps // self._interval + 1) * self._interval

    def _on_step(self) -> bool:
        if self.num_timesteps < self._due:
            return True
        self._plan()
        try:
            with keeping_random_numbers():
                values = measure(self.problem())
        except (fe.InputError, fe.PluginError) as error:
            # Weights that have become NaN, say. It is not for a monitor to end the training.
            self.logger.warn(f"The landscape was not measured: {error}")
            return True
        self.history.append({"timesteps": self.num_timesteps, **values})
        for name, value in values.items():
            self.logger.record(f"landscape/{name}", value)
        return True
