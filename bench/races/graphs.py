"""Races on small graphs that are built here."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from onnx import NodeProto, helper, numpy_helper

from .race import OURS, Array, Race, Settings, session_contenders

Peer = Callable[..., Any] | None

# By the size in bytes of a float result's elements.
_TOLERANCES = {2: 2e-3, 4: 1e-5, 8: 1e-7}
_random = np.random.default_rng(1)


def values(dtype: DTypeLike, shape: Sequence[int], low: float = -5, high: float = 5) -> Array:
    return np.asarray(_random.uniform(low, high, shape)).astype(dtype)


def graph_model(
    name: str,
    nodes: Sequence[NodeProto],
    feed: Mapping[str, Array],
    constants: Mapping[str, Array],
    opset: int = 21,
) -> bytes:
    graph = helper.make_graph(
        nodes,
        name,
        [
            helper.make_tensor_value_info(
                key, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape
            )
            for key, value in feed.items()
        ],
        [helper.make_empty_tensor_value_info(output) for output in nodes[-1].output],
        [numpy_helper.from_array(value, key) for key, value in constants.items()],
    )
    imports = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return bytes(helper.make_model(graph, ir_version=10, opset_imports=imports).SerializeToString())


def graph_race(
    name: str,
    nodes: Sequence[NodeProto],
    feed: Mapping[str, Array],
    constants: Mapping[str, Array],
    peers: tuple[Peer, Peer],
    settings: Settings,
) -> Race:
    """The last node gives the result. PyTorch and NumPy are passed the feed, then the constants."""
    contenders = session_contenders(graph_model(name, nodes, feed, constants), feed, settings)
    operands = [*feed.values(), *constants.values()]
    in_torch, in_numpy = peers
    if in_torch:
        import torch  # Here, so that write_cases.py can do without it.

        contenders["torch"] = partial(in_torch, *map(torch.from_numpy, operands))
    if in_numpy:
        contenders["numpy"] = partial(in_numpy, *operands)
    result = contenders[OURS]()[0]
    return Race(name, contenders, _TOLERANCES[result.itemsize] if result.dtype.kind == "f" else 0)


def node_race(
    name: str,
    op: str,
    inputs: Sequence[Array],
    in_torch: Peer,
    in_numpy: Peer,
    settings: Settings,
    constants: Sequence[Array] = (),
    **attributes: Any,
) -> Race:
    feed = {f"x{i}": value for i, value in enumerate(inputs)}
    weights = {f"w{i}": value for i, value in enumerate(constants)}
    node = helper.make_node(op, [*feed, *weights], ["y"], **attributes)
    return graph_race(name, [node], feed, weights, (in_torch, in_numpy), settings)
