"""Time and memory at the extremes, each in a fresh process. Run it as `tools/dev scale`."""

import contextlib
import importlib
import multiprocessing
import re
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper


def mebibytes(field: str) -> float:
    """VmRSS is the process's memory now, and VmHWM its peak."""
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def load(library: str, path: Path) -> tuple[Any, str]:
    module = importlib.import_module(library)
    options = module.SessionOptions()
    options.intra_op_num_threads = 1
    before, start = mebibytes("VmRSS"), time.perf_counter()
    session = module.InferenceSession(str(path), options)
    seconds = time.perf_counter() - start
    return session, f"loads in {seconds * 1e3:.0f} ms, peak +{mebibytes('VmHWM') - before:.0f} MiB"


def report_load(label: str, path: Path) -> None:
    print(f"{label}: {load('lanewise', path)[1]}")


def save(path: Path, nodes: list[onnx.NodeProto], code: int, weights: list[TensorProto]) -> None:
    inputs = [helper.make_tensor_value_info("v0", code, None)]
    outputs = [helper.make_empty_tensor_value_info(nodes[-1].output[0])]
    graph = helper.make_graph(nodes, "scale", inputs, outputs, weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]), path)


def in_fresh_process(function: Callable[..., None], *arguments: object) -> None:
    process = multiprocessing.get_context("spawn").Process(target=function, args=arguments)
    process.start()
    process.join()
    if process.exitcode != 0:
        sys.exit(f"{function.__name__} failed")


def graphs(folder: Path) -> None:
    for count in (10_000, 100_000):
        ops = ("Tanh", "Neg", "Softmax")
        deep = [helper.make_node(ops[i % 3], [f"v{i}"], [f"v{i + 1}"]) for i in range(count)]
        wide = [helper.make_node("Elu", ["v0"], [f"w{i}"], alpha=float(i)) for i in range(count)]
        wide.append(helper.make_node("Concat", [node.output[0] for node in wide], ["y"], axis=0))
        for label, nodes in (("deep", deep), ("wide", wide)):
            save(folder / "graph.onnx", nodes, TensorProto.FLOAT, [])
            in_fresh_process(report_load, f"{count} nodes, {label}", folder / "graph.onnx")


def run_huge_tensor(path: Path) -> None:
    x = np.ones((2**16 + 1, 2**15), np.uint8)
    x[-1, -2] = 3
    y = load("lanewise", path)[0].run(None, {"v0": x})[0]
    if y[-3:].tolist() != [4, 36, 4] or y.size != 2**15:
        sys.exit("the result is wrong")
    print(f"{x.size} elements through Add, Mul, Transpose and ReduceMax: right")


def huge_tensor(folder: Path) -> None:
    nodes = [
        helper.make_node("Add", ["v0", "v0"], ["sum"]),
        helper.make_node("Mul", ["sum", "sum"], ["square"]),
        helper.make_node("Transpose", ["square"], ["turned"]),
        helper.make_node("ReduceMax", ["turned", "last"], ["y"], keepdims=0),
    ]
    save(
        folder / "tensor.onnx",
        nodes,
        TensorProto.UINT8,
        [helper.make_tensor("last", TensorProto.INT64, [1], [1])],
    )
    in_fresh_process(run_huge_tensor, folder / "tensor.onnx")


def run_huge_weights(path: Path, side: int, layers: int) -> None:
    session, figures = load("lanewise", path)
    x = np.arange(side, dtype=np.float32)
    if not np.array_equal(session.run(None, {"v0": x})[0], np.roll(x, sum(range(layers)))):
        sys.exit("the result is wrong")
    print(f"{layers * side * side * 4 / 2**20:.0f} MiB of external weights: {figures}")


def huge_weights(folder: Path) -> None:
    """More than 4 GiB, so that the offsets need 64 bits. Layer i rotates its input by i."""
    side, layers, weights = 4096, 66, []
    with (folder / "weights").open("wb") as file:
        for i in range(layers):
            weight = TensorProto(name=f"w{i}", data_type=TensorProto.FLOAT, dims=[side, side])
            weight.data_location = TensorProto.EXTERNAL
            weight.external_data.add(key="location", value="weights")
            weight.external_data.add(key="offset", value=str(i * side * side * 4))
            weights.append(weight)
            np.roll(np.eye(side, dtype=np.float32), i, axis=1).tofile(file)
    nodes = [helper.make_node("MatMul", [f"v{i}", f"w{i}"], [f"v{i + 1}"]) for i in range(layers)]
    save(folder / "weights.onnx", nodes, TensorProto.FLOAT, weights)
    in_fresh_process(run_huge_weights, folder / "weights.onnx", side, layers)


def run_minilm(library: str, path: Path) -> None:
    importlib.import_module(library)
    before = mebibytes("VmRSS")
    session, figures = load(library, path)
    print(f"MiniLM in {library}: {figures}")
    for shape, runs in (((1, 128), 1), ((8, 512), 1), ((1, 16), 40)):
        for _ in range(runs):
            session.run(None, {i.name: np.ones(shape, np.int64) for i in session.get_inputs()})
        now, peak = (mebibytes(field) - before for field in ("VmRSS", "VmHWM"))
        print(f"  after {runs} of {shape}: +{now:.0f} MiB, peak +{peak:.0f} MiB")


def minilm(_: Path) -> None:
    path = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    for library in ("lanewise", "onnxruntime"):
        in_fresh_process(run_minilm, library, path)


def drivers(_: Path) -> None:
    """Each driver at 1, 10 and 100 times its usual size, and how late a deadline stops it."""
    import lanewise
    from races.jobs import JOBS, load_job

    print(f"{'':26}{'ms':>8}{'x10':>8}{'x100':>8}{'MiB':>8}{'x10':>8}{'x100':>8}{'ms late':>9}")
    for name in JOBS:
        seconds, sizes = [], []
        for multiple in (1, 10, 100):
            model, feed = load_job(name, multiple)
            session = lanewise.InferenceSession(model, threads=1)
            seconds.append(min(timeit.repeat(partial(session.run, None, feed), number=1, repeat=3)))
            sizes.append(session.memory_bytes)
        late = 0.0
        for timeout in seconds[-1] * np.array([0.05, 0.35, 0.65]):
            start = time.perf_counter()
            with contextlib.suppress(lanewise.CancelledError):
                session.run(None, feed, lanewise.RunOptions(timeout=timeout))
            late = max(late, time.perf_counter() - start - timeout)
        figures = [seconds[0] * 1e3, *np.divide(seconds[1:], seconds[:-1])]
        figures += [sizes[0] / 2**20, *np.divide(sizes[1:], sizes[:-1])]
        print(f"{name:26}{''.join(f'{x:8.1f}' for x in figures)}{late * 1e3:9.0f}", flush=True)


def main() -> None:
    parts = {part.__name__: part for part in (graphs, huge_tensor, huge_weights, minilm, drivers)}
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or parts:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
