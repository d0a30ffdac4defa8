"""Torch's functions in NumPy, under torch's names and with its arguments."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np


def _linear(x: Any, weight: Any, bias: Any = None) -> Any:
    product = (x.reshape(-1, x.shape[-1]) @ weight.T).reshape(*x.shape[:-1], -1)
    return product if bias is None else product + bias


def _layer_norm(x: Any, shape: Any, weight: Any = None, bias: Any = None, eps: float = 1e-5) -> Any:
    along: Any = {"axis": tuple(range(-len(shape), 0)), "keepdims": True}
    centred = x - np.mean(x, **along)
    scaled = centred / np.sqrt(np.mean(centred**2, **along) + eps)
    scaled = scaled if weight is None else scaled * weight
    return scaled if bias is None else scaled + bias


def _sigmoid(x: Any) -> Any:
    return 0.5 + 0.5 * np.tanh(0.5 * x)


def _softplus(x: Any, beta: float = 1.0, threshold: float = 20.0) -> Any:
    """Without the jump of 2e-9 at which torch turns linear, which float32 cannot see."""
    if threshold < 20:
        raise ValueError("softplus has a jump at its threshold")
    return np.logaddexp(beta * x, 0.0) / beta


def _elu(x: Any, alpha: float = 1.0) -> Any:
    return np.where(x > 0, x, alpha * np.expm1(np.minimum(x, 0.0)))


def _gelu(x: Any, approximate: str = "none") -> Any:
    if approximate == "tanh":
        return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    from scipy.special import erf

    return 0.5 * x * (1 + erf(x * math.sqrt(0.5)))


def _softmax(x: Any, dim: int, **_: Any) -> Any:
    weights = np.exp(x - np.max(x, axis=dim, keepdims=True))
    return weights / np.sum(weights, axis=dim, keepdims=True)


def _reduction(reduce: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, dim=None, keepdim=False: reduce(x, axis=dim, keepdims=keepdim)


def _pieces(x: Any, sizes: Any, dim: int = 0) -> Any:
    edges = range(sizes, x.shape[dim], sizes) if isinstance(sizes, int) else np.cumsum(sizes)[:-1]
    return np.split(x, list(edges), axis=dim)


OPERATIONS: dict[str, Callable[..., Any]] = {
    "linear": _linear,
    "layer_norm": _layer_norm,
    "relu": lambda x: np.maximum(x, 0.0),
    "relu6": lambda x: np.clip(x, 0.0, 6.0),
    "leaky_relu": lambda x, negative_slope=0.01: np.where(x > 0, x, negative_slope * x),
    "elu": _elu,
    "selu": lambda x: 1.0507009873554805 * _elu(x, 1.6732632423543772),
    "gelu": _gelu,
    "sigmoid": _sigmoid,
    "silu": lambda x: x * _sigmoid(x),
    "mish": lambda x: x * np.tanh(_softplus(x)),
    "softplus": _softplus,
    "softsign": lambda x: x / (1 + abs(x)),
    "softmax": _softmax,
    "hardtanh": lambda x, min_val=-1.0, max_val=1.0: np.clip(x, min_val, max_val),
    **dict.fromkeys(("clamp", "clip"), lambda x, min=None, max=None: np.clip(x, min, max)),
    **{name: getattr(np, name) for name in ("tanh", "sin", "cos", "exp", "log", "sqrt", "square")},
    **{name: getattr(np, name) for name in ("minimum", "maximum", "reshape", "broadcast_to")},
    **{name: _reduction(getattr(np, name)) for name in ("sum", "mean", "argmax")},
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "abs", "pow")},
    "matmul": operator.matmul,
    "getitem": operator.getitem,
    **dict.fromkeys(("div", "truediv"), operator.truediv),
    "rsub": lambda x, y: y - x,
    **dict.fromkeys(("rdiv", "rtruediv"), lambda x, y: y / x),
    **dict.fromkeys(("t", "T"), np.transpose),
    "cat": lambda parts, dim=0: np.concatenate(parts, axis=dim),
    "stack": lambda parts, dim=0: np.stack(parts, axis=dim),
    "split": _pieces,
    "chunk": lambda x, chunks, dim=0: _pieces(x, -(-x.shape[dim] // chunks), dim),
}

ACTIVATIONS = {
    **{name: name.lower() for name in ("Tanh", "ReLU", "ReLU6", "ELU", "SELU", "GELU", "SiLU")},
    **{name: name.lower() for name in ("Mish", "Sigmoid", "Softplus", "Softsign", "Hardtanh")},
    "LeakyReLU": "leaky_relu",
}
"""The operation of each `torch.nn` class, when it is made without arguments."""
