"""One method of a plugin, as a loop sees it: a graph if it can be traced, and a call if not."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

from ..arrays import Array
from ..compiler.graph import Untraceable, ancestors
from ..compiler.standins import HiddenRandomness
from ..compiler.traced import Traced, lift_all
from ..compiler.tracing import Function, trace
from ..errors import InputError, PluginError, explain, locate
from .surroundings import Surroundings

_ABOUT_SHAPES = re.compile("unpack|shape|broadcast|mismatch|dimension|size|sequence")
_DOMAIN = re.compile(r"math domain|expected .*(input|number).*, got|expected a \w+ input")
"""How `math` refuses an argument, before Python 3.14 and since."""


def _complaint(error: BaseException) -> str:
    # NumPy wraps what is raised while it fills an array.
    for cause in error, error.__cause__:
        if isinstance(cause, Untraceable):
            return str(cause)
    return (
        f"{type(error).__name__} on a symbolic array ({error}); "
        "write this line with NumPy's common functions, and a check as an `assert`"
    )


def means_divergence(error: BaseException | None) -> bool:
    """Whether compiled code would answer with infinity or NaN where plain Python raised this."""
    outside_domain = isinstance(error, ValueError) and _DOMAIN.match(str(error))
    return isinstance(error, ArithmeticError | AssertionError) or bool(outside_domain)


@attrs.define(eq=False)
class Method:
    """Learns a method's shapes from plain calls, and is then compiled against them.

    Attributes:
        function: Takes 1-D arrays, of which a policy's first is θ.
        cases: The arguments and results of the plain calls so far.
        graph: The traced form, if there is one.
        obstacle: Why there is none, if the user could mend that.
        impure: Whether it has hidden state or hidden randomness.
    """

    plugin: object
    attribute: str
    function: Callable[..., Any]
    takes_theta: bool = False
    cases: list[tuple[list[Array], Array]] = attrs.Factory(list)
    graph: Function | None = None
    obstacle: str | None = None
    impure: bool = False

    @property
    def name(self) -> str:
        return f"{type(self.plugin).__name__}.{self.attribute}"

    @property
    def batched(self) -> Callable[..., Array] | None:
        return getattr(self.plugin, f"{self.attribute.strip('_')}_batch", None)

    @property
    def place(self) -> str:
        code = getattr(getattr(self.plugin, self.attribute), "__code__", None)
        return f"{code.co_filename}:{code.co_firstlineno}" if code else self.name

    @property
    def single(self) -> bool:
        """Whether it rounds to float32: its graph says so, or else its results look like it."""
        if self.graph:
            return any(node.op == "round32" for node in ancestors([self.graph.output]))
        digits = np.frexp([result for _, result in self.cases])[0]
        with np.errstate(invalid="ignore"):
            fit = (digits * 2.0**24 % 1 == 0).all(axis=0)
            return bool((fit & (digits * 2.0**16 % 1 != 0).any(axis=0)).any())

    @property
    def may_fail(self) -> bool:
        """Whether it may answer with NaN because an `assert` failed, or it raised."""
        return not self.graph or self.graph.asserts

    def probe(self, *args: Array, size: int | None = None) -> Array:
        """A plain call, whose result must be a flat array, of `size` if that is given."""
        try:
            returned = self._plain(args)
        except Exception as error:
            misfit = isinstance(error, IndexError | InputError) or (
                isinstance(error, ValueError) and _ABOUT_SHAPES.search(str(error))
            )
            if not misfit:
                raise PluginError(f"{self.name} failed at {explain(error)}") from error
            lengths = ", ".join(str(len(arg)) for arg in args)
            raise InputError(
                f"{self.name} does not fit the shape of its arguments (lengths {lengths}): "
                f"{locate(error)}: {error}"
            ) from error
        result = self._checked(returned, len(self.cases[0][1]) if self.cases else size)
        self.cases.append((list(args), result))
        return result

    def _plain(self, args: Sequence[Array]) -> Any:
        with np.errstate(all="ignore"):
            return self.function(*(arg.copy() for arg in args))

    def _checked(self, returned: Any, size: int | None) -> Array:
        try:
            result = np.asarray(returned)
        except ValueError:
            result = np.array(None)
        if result.dtype.kind not in "biuf":
            problem = f"must return numbers in a flat array, not {returned!r:.80}"
        elif result.ndim > 1 or result.size == 0 or size not in (None, result.size):
            wanted = {None: "a flat array", 1: "one number"}.get(size, f"shape ({size},)")
            problem = f"must return {wanted}, but returned shape {result.shape}"
        else:
            return np.array(result, np.float64, ndmin=1)
        raise InputError(f"{self.place}: {self.name} {' '.join(problem.split())}")

    def compile(self, wanted: bool) -> None:
        """Traces the method, and keeps the graph only if it agrees with the plain calls."""
        if self.batched:
            return
        surroundings = Surroundings(self.plugin)
        try:
            self.impure = not self._repeats()
            if wanted and not self.impure:
                self._trace(surroundings.namespaces)
        finally:
            self.impure |= surroundings.restore()
        if self.impure:
            self.graph = None
            self.obstacle = (
                f"{self.place}: it has hidden state or hidden randomness, so its results may not "
                "repeat; keep all that changes in the state, and draw noise in a policy's `sample`"
            )
        elif self.graph:
            self._verify(self.graph)

    def _repeats(self) -> bool:
        try:
            return all(
                np.array_equal(np.ravel(self._plain(args)), result, equal_nan=True)
                for args, result in reversed(self.cases)
            )
        except Exception:  # It did not raise the first time.
            return False

    def _trace(self, namespaces: list[dict[str, Any]]) -> None:
        homes = [getattr(getattr(self.plugin, self.attribute), "__globals__", {}), *namespaces]
        sizes = [len(arg) for arg in self.cases[0][0]]
        try:
            graph = self.graph = trace(self.function, sizes, homes)
            # A branch that no plain call took may read the clock, or the like.
            if graph.branches:
                self.impure = graph.recipe != trace(self.function, sizes, homes).recipe
        except HiddenRandomness:
            self.impure = True
        except (Untraceable, Exception) as error:
            self.graph, self.obstacle = None, f"{locate(error)}: {_complaint(error)}"

    def _verify(self, graph: Function) -> None:
        args = [np.array(column) for column in zip(*(case[0] for case in self.cases), strict=True)]
        expected = np.array([case[1] for case in self.cases])
        with np.errstate(all="ignore"):
            found = graph.evaluate(args)
            scale = np.nan_to_num(np.abs(np.hstack([*args, expected])), posinf=0).max(1)[:, None]
            margin = 1e-4 if self.single else 1e-9
            agrees = found.shape == expected.shape and np.all(
                np.isclose(found, expected, margin, 0.01 * margin * scale, equal_nan=True)
            )
        if not agrees:
            self.graph = None
            self.obstacle = (
                f"{self.place}: traced, it gives other numbers than when it is called; do not test "
                "the types of its arguments, or change arrays from outside it"
            )

    def __call__(self, *values: Any) -> Any:
        """The result, in a loop's body."""
        args = lift_all(*values)
        graph = args[0].graph
        if self.graph:
            return self.graph.inline(graph, args).reshape(-1)
        size = len(self.cases[0][1])
        # A block cannot be empty, so a 0 stands in for a θ that is.
        blocks = tuple(graph.gather(arg.ids if arg.size else graph.zero.ids) for arg in args)
        node = graph.make("call", blocks, self.name, size)
        return Traced.of(node, (size,))

    def for_rows(self) -> Callable[..., Array]:
        """The plain method, for one row per rollout."""
        function, batched, shared = self.function, self.batched, int(self.takes_theta)
        shape, lengths = (-1, len(self.cases[0][1])), [len(arg) for arg in self.cases[0][0]]

        def one(*args: Array) -> Any:
            try:
                return function(*args)
            except (ArithmeticError, AssertionError, ValueError) as error:
                blown_up = not all(np.isfinite(arg).all() for arg in args)
                if blown_up or means_divergence(error):
                    return np.full(shape[1], np.nan)
                raise

        def rows(*args: Array) -> Array:
            if 0 in lengths:
                args = tuple(arg[:, :length] for arg, length in zip(args, lengths, strict=True))
            # θ can be large, so it is lent read-only. The rest is the method's to keep or change.
            if shared:
                args[0].flags.writeable = False
            own = [*args[:shared], *[arg.copy() for arg in args[shared:]]]
            try:
                results = batched(*own) if batched else list(map(one, *own))
            except Exception as error:
                raise PluginError(f"{self.name} failed at {explain(error)}") from error
            try:
                return np.asarray(results).reshape(len(args[0]), shape[1])
            except ValueError:
                return np.array([self._checked(result, shape[1]) for result in results])

        return rows
