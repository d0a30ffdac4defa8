"""Watches a torch module run: to keep it in float64, and to write down what it computes."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from .network import Program, Value, keys_in, nested

_SINGLE = torch.float32, torch.float16, torch.bfloat16
_RESHAPES = {"view", "reshape", "flatten", "unflatten", "squeeze", "unsqueeze"}
_COPIES = {"clone", "contiguous", "detach", "cpu", "data"}
_SPREADS = {"expand", "expand_as"}
_ABOUT_FORM = {"shape", "size", "dim", "ndim", "numel", "len", "dtype", "device", "requires_grad"}


def _widened(item: Any) -> Any:
    if isinstance(item, torch.Tensor):
        return item.double() if item.dtype in _SINGLE else item
    return torch.float64 if isinstance(item, torch.dtype) and item in _SINGLE else item


class InFloat64(TorchFunctionMode):
    """Makes every float a float64, even where the module asks for `x.float()`."""

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func in (torch.Tensor.float, torch.Tensor.half, torch.Tensor.bfloat16):
            func = torch.Tensor.double
        elif func is torch.Tensor.__deepcopy__ and not args[0].is_leaf:
            # What a module has kept from its last call, which torch refuses to copy.
            return args[0].detach().clone()
        elif func is torch.Tensor.__deepcopy__:
            return func(*args)  # type: ignore[no-untyped-call]
        return self._call(func, *nested(_widened, (args, kwargs or {})))

    def _call(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        result = func(*args, **kwargs)
        return _widened(result) if isinstance(result, torch.Tensor) else result


class Recorder(InFloat64):
    """Adds to `program` each operation on the `given` tensors, and on what comes of them.

    Attributes:
        escape: The first operation that took a value out of torch, as `if x > 0` does.
    """

    def __init__(self, given: Mapping[str, torch.Tensor]) -> None:
        super().__init__()
        self.program = Program()
        self.escape: str | None = None
        self.touched: set[str | int] = set()
        # Each tensor is kept, so that no other can get its id.
        self._known = {id(tensor): (tensor, Value(name)) for name, tensor in given.items()}

    def symbol(self, item: Any) -> Any:
        """What stands for an argument in the program."""
        if id(item) in self._known:
            return self._known[id(item)][1]
        return item.detach().numpy().copy() if isinstance(item, torch.Tensor) else item

    def _call(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        arguments, options = nested(self.symbol, (args, kwargs))
        used = keys_in((arguments, options))
        result = super()._call(func, args, kwargs)
        name = (func.__self__ if func.__name__ == "__get__" else func).__name__.strip("_")
        if not used or name in _ABOUT_FORM:
            return result
        self.touched |= used
        options.pop("inplace", None)
        add = self.program.add
        if isinstance(result, torch.Tensor):
            in_place = kwargs.get("inplace") or func.__name__.endswith(f"{name}_")
            if name in _RESHAPES | _COPIES:
                value = add("reshape", arguments[0], tuple(result.shape))
            elif name in _SPREADS:
                value = add("broadcast_to", arguments[0], tuple(result.shape))
            elif args and result is args[0] and not in_place:
                return result  # Dropout in evaluation, or a cast that changes nothing.
            else:
                value = add(name, *arguments, **options)
            self._known[id(result)] = result, value
        elif isinstance(result, tuple | list) and all(map(torch.is_tensor, result)):
            whole = add(name, *arguments, **options)
            for index, part in enumerate(result):
                if name == "broadcast_tensors":  # A distribution's mean does not need its spread.
                    value = add("broadcast_to", arguments[index], tuple(part.shape))
                else:
                    value = add("getitem", whole, index)
                self._known[id(part)] = part, value
        else:
            self.escape = self.escape or name
        return result


@contextlib.contextmanager
def quietly(mode: InFloat64) -> Iterator[None]:
    """Runs torch under `mode`, and leaves its random numbers where they were."""
    distribution = torch.distributions.Distribution
    restore: Callable[[bool], None] = distribution.set_default_validate_args
    validating = distribution._validate_args
    # The checks of a distribution's arguments would look like branches on them.
    restore(False)
    try:
        with torch.no_grad(), torch.random.fork_rng(devices=[]), mode:
            yield
    finally:
        restore(validating)
