"""What an estimator found."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self

import attrs
import numpy as np

from .errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _value(name: str, value: Any) -> Any:
    if not isinstance(name, str):
        raise InputError(f"a result's names must be text, not {name!r}")
    if isinstance(value, str):
        return str(value)
    array = np.array(value)
    if array.dtype.kind not in "biufU":
        raise InputError(
            f"result {name!r} must be a number, text or an array of them, not {value!r:.80}"
        )
    array.flags.writeable = False
    return array if array.ndim else array.item()


@attrs.frozen(eq=False, init=False, repr=False)
class Result(Mapping[str, Any]):
    """Named scalars and arrays: `Result(alpha=0.3, sigma=sigmas)["alpha"]`.

    Attributes:
        headline: The scalars that a summary shows. If empty, it shows them all.
        axes: For an array, the names of its dimensions. A 1-D array of that name labels one.
        name: The study's name. The engine fills it in.
        settings: Every field of the problem and the estimator, by dotted name, such as
            `system.dt`. Under `system`, `policy`, `cost` and `estimator` stand the class names.
            The engine fills them in.
    """

    _values: Mapping[str, Any]
    headline: tuple[str, ...] = ()
    axes: Mapping[str, tuple[str, ...]] = attrs.Factory(dict)
    name: str = ""
    settings: Mapping[str, Any] = attrs.Factory(dict)

    def __init__(self, values: Mapping[str, Any] | None = None, /, **named: Any) -> None:
        given = {**(values or {}), **named}
        self.__attrs_init__({name: _value(name, value) for name, value in given.items()})

    def labelled(self, **labels: Any) -> Self:
        """A copy with another `headline`, `axes`, `name` or `settings`."""
        copy = object.__new__(type(self))
        fields = {field.alias: getattr(self, field.name) for field in attrs.fields(Result)}
        copy.__attrs_init__(**fields | labels)
        return copy

    @property
    def scalars(self) -> dict[str, Any]:
        """The numbers and texts, without the arrays."""
        return {name: value for name, value in self.items() if not isinstance(value, np.ndarray)}

    def plot(self, figure: "Figure | None" = None) -> "Figure":
        """The first figure that an installed analysis has for it, as a Matplotlib figure.

        It is drawn on `figure` if one is given, such as `plt.figure()` for a window.
        """
        from .reports.report import first_figure

        return first_figure(self).plot(figure)

    def _repr_html_(self) -> str:
        from .reports.page import notebook_cell

        return notebook_cell(self)

    def __getitem__(self, name: str) -> Any:
        if name not in self._values:
            raise KeyError(f"no {name!r} in this result, which has {', '.join(self._values)}")
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        shown = (
            f"{name}=<array {value.shape}>"
            if isinstance(value, np.ndarray)
            else f"{name}={value!r}"
            for name, value in self.items()
        )
        return f"Result({', '.join(shown)})"
