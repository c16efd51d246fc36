"""Hold quantised models to ONNX Runtime in accuracy and memory. Run it as `tools/dev models`."""

import pickle
import subprocess
import sys
from pathlib import Path
from typing import Any

import lanewise
import numpy as np
import onnxruntime
from races import quantized_zoo, zoo

# The limit on lanewise's error over that of ONNX Runtime without its rewrites. Both errors are
# measured from the float original.
MOST_ERROR_RATIO = 1.15

# Prints by how many KiB loading and running a model raise the process's peak.
_MEASURE_MEMORY = """
import importlib, pickle, re, sys
engine = importlib.import_module(sys.argv[1])
feed = pickle.load(sys.stdin.buffer)
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
before = peak()
session = engine.InferenceSession(sys.argv[2])
for _ in range(3):
    session.run(None, feed)
print(peak() - before)
"""


def peak_mebibytes(engine: str, path: Path, feed: zoo.Feed) -> float:
    command = [sys.executable, "-c", _MEASURE_MEMORY, engine, str(path)]
    return (
        int(
            subprocess.run(
                command, input=pickle.dumps(feed), capture_output=True, check=True
            ).stdout
        )
        / 1024
    )


def check(name: str, path: Path, original: Path, feeds: list[zoo.Feed]) -> bool:
    def results(session: Any) -> Any:
        return np.concatenate([session.run(None, feed)[0].ravel() for feed in feeds])

    exact = results(onnxruntime.InferenceSession(original))

    def error(session: Any) -> float:
        return float(np.linalg.norm(results(session) - exact) / np.linalg.norm(exact))

    plain = onnxruntime.SessionOptions()
    plain.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    errors = (
        error(lanewise.InferenceSession(path)),
        error(onnxruntime.InferenceSession(path, plain)),
    )
    peaks = [peak_mebibytes(engine, path, feeds[0]) for engine in ("lanewise", "onnxruntime")]
    passed = errors[0] <= MOST_ERROR_RATIO * errors[1] and peaks[0] < peaks[1]
    figures = f"{errors[0]:12.4f}{errors[1]:12.4f}{peaks[0]:12.0f}{peaks[1]:12.0f}"
    print(f"{name:28}{figures}  {'ok' if passed else 'FAILED'}", flush=True)
    return passed


def main() -> None:
    onnxruntime.set_default_logger_severity(3)
    print(f"{'':28}{'relative error':>24}{'peak MiB':>24}")
    print(" " * 28 + f"{'lanewise':>12}{'ORT':>12}" * 2)
    sentences = [zoo.sentences(*size) for size in ((1, 128), (1, 16), (3, 37), (8, 64))]
    passed = check(
        "minilm published", quantized_zoo.published_minilm(), zoo.published_minilm(), sentences
    )
    images = [zoo.images(batch) for batch in (1, 3, 4)]
    for name in ("resnet50", "mobilenetv2"):
        for form in quantized_zoo.FORMS:
            path = quantized_zoo.quantized(name, form)
            passed &= check(f"{name} {form}", path, quantized_zoo.original(name), images)
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
