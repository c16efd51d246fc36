"""Every operator in the registry against ONNX Runtime, to find the shapes on which lanewise loses.

An operator gets its cases from the first of these that has any: the recipes in this package and in
`assorted`; its signature, if it is elementwise; ONNX's own test cases.
"""

import json
import subprocess
import sys
import time
import timeit
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import onnxruntime
from onnx.backend.test.loader import load_model_tests

from .. import assorted
from ..cases import Case, floats, node_case
from ..graphs import graph_model
from ..race import OURS, Contender, Race, Settings, session_contenders
from . import elementwise, language, lines, movement, others, products, quantized, windows

_USUAL_OPSET = 21
_DEPRECATED_AFTER = {"Upsample": 9, "Scatter": 10}
_REFUSALS = tuple(
    getattr(onnxruntime.capi.onnxruntime_pybind11_state, name)
    for name in ("Fail", "InvalidArgument", "InvalidGraph")
)
# Random results cannot agree, and ONNX Runtime's products of bytes saturate on AVX2.
# ONNX Runtime's Sigmoid gives no subnormal results.
_SATURATING = ("QLinear", "QGemm", "MatMulInteger", "ConvInteger")
_UNCHECKED = (*assorted.UNCHECKED, *_SATURATING, "Sigmoid of values near -100")

# An operator's domain and name.
Key = tuple[str, str]


def read_registry() -> dict[Key, dict[str, Any]]:
    listing = subprocess.check_output([sys.executable, "-m", "lanewise", "ops", "--json"])
    return {
        (opset["domain"].removeprefix("ai.onnx"), op["name"]): op
        for opset in json.loads(listing)["opsets"]
        for op in opset["ops"]
    }


def _cases(registry: dict[Key, dict[str, Any]]) -> Iterator[Case]:
    """Removes each operator that gets a case from `registry`."""
    recipes = (windows, products, lines, movement, language, quantized, assorted, others)
    for case in chain.from_iterable(module.cases() for module in recipes):
        for node in case.nodes:
            if registry.get((node.domain, node.op_type), {}).get("name") in case.name.split():
                del registry[node.domain, node.op_type]
        yield case
    for (domain, name), op in list(registry.items()):
        for case in elementwise.from_signature(domain, op, max(op["since"], _USUAL_OPSET)):
            registry.pop((domain, name), None)
            yield case
    yield from elementwise.cases()


def models(registry: dict[Key, dict[str, Any]]) -> Iterator[tuple[Case, Callable[[], bytes]]]:
    """Each case from a recipe or a signature, and a function that gives its ONNX file."""
    opsets = {name: op["since"] for (_, name), op in registry.items() if op["since"] > _USUAL_OPSET}
    opsets |= _DEPRECATED_AFTER
    for case in _cases(dict(registry)):
        yield case, partial(graph_model, *case, opsets.get(case.name.split()[0], _USUAL_OPSET))


def _race(
    name: str, model: bytes, feed: dict[str, Any], settings: Settings, checked: bool
) -> Iterator[Race]:
    """Gives nothing if ONNX Runtime lacks the operator, its opset or its type."""
    try:
        contenders = session_contenders(model, feed, settings)
    except _REFUSALS:
        return
    if len(contenders) == 1:
        return
    if settings.threads > 1:
        alone = replace(settings, threads=1).load_ours(model)
        contenders["one thread"] = lambda: alone.run(None, feed)
    result = contenders[OURS]()[0]
    tolerance = None
    if checked and isinstance(result, np.ndarray):
        tolerance = 1e-2 if result.itemsize <= 2 and result.dtype != bool else 1e-3
    yield Race(name, contenders, tolerance, tuple(contenders)[2:])


def _from_node_tests(uncovered: set[Key], settings: Settings) -> Iterator[Race]:
    """Removes each operator that gets a race from `uncovered`."""
    for test in load_model_tests(kind="node"):
        assert test.model is not None and test.data_sets is not None
        node, *more = test.model.graph.node
        name = f"{node.op_type} {test.name}"
        if more or (node.domain, node.op_type) not in uncovered or not settings.wants(name):
            continue
        names = (info.name for info in test.model.graph.input)
        feed = {
            key: value if isinstance(value, list) or value is None else np.asarray(value)
            for key, value in zip(names, test.data_sets[0][0], strict=True)
        }
        for race in _race(name, test.model.SerializeToString(), feed, settings, False):
            uncovered.remove((node.domain, node.op_type))
            yield race


def _after_idling(settings: Settings) -> Iterator[Race]:
    """Each call follows a pause in which the other threads have gone to sleep."""

    def timed(contender: Contender) -> Contender:
        return lambda: timeit.timeit(contender, lambda: time.sleep(0.02), number=1)

    for rows in (4, 64, 256):
        case = node_case(
            "MatMul", f"{rows} rows, after idling", [floats(rows, 384)], [floats(384, 1536)]
        )
        for race in _race(case.name, graph_model(*case), case.feed, settings, False):
            contenders = {name: timed(call) for name, call in race.contenders.items()}
            yield replace(race, contenders=contenders, self_timed=True, rounds=15)


def suite(settings: Settings) -> Iterator[Race]:
    registry = read_registry()
    unraced = set(registry)
    for case, model in models(registry):
        if not settings.wants(case.name):
            continue
        checked = not case.name.startswith(_UNCHECKED)
        for race in _race(case.name, model(), case.feed, settings, checked):
            unraced -= {(node.domain, node.op_type) for node in case.nodes}
            yield race
    if settings.threads > 1:
        yield from _after_idling(settings)
    if not settings.pattern:
        yield from _from_node_tests(unraced, settings)
        names = ", ".join(sorted(name for _, name in unraced))
        print(f"ONNX Runtime runs no case of: {names}", file=sys.stderr)
