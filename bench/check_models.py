"""Hold real models to ONNX Runtime, and their exports to PyTorch. Run it as `tools/dev models`."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import lanewise
import numpy as np
import onnxruntime
from races import zoo
from races.race import Array

TOLERANCE = 1e-4
TOKENS = 20

Run = Callable[[zoo.Feed], list[Array]]


def distance(ours: list[Array], theirs: list[Array]) -> float:
    """The largest difference, as a share of the largest element of its output."""
    if [output.shape for output in ours] != [output.shape for output in theirs]:
        return np.inf
    return float(
        np.max([np.abs(a - b).max() / np.abs(b).max() for a, b in zip(ours, theirs, strict=True)])
    )


def decode(run: Run) -> Iterator[zoo.Feed]:
    """The steps of greedy decoding from an empty cache, each on the cache that `run` gave."""
    feed = zoo.gpt2_step(4, 0) | {"input_ids": np.array([[464, 3139, 286, 4881]])}
    for _ in range(TOKENS):
        yield feed
        logits, *kept = run(feed)
        feed = dict(zip(zoo.GPT2_CACHE, kept, strict=True))
        mask = np.ones((1, kept[0].shape[2] + 1), np.int64)
        feed = {"input_ids": logits[:, -1:].argmax(-1), "attention_mask": mask} | feed


def feeds(name: str, run: Run) -> list[zoo.Feed]:
    if name == "distilgpt2":
        return [*decode(run), zoo.gpt2_step(7, 0, 3), zoo.gpt2_step(2, 30, 2)]
    if name == "smollm2":
        return [zoo.tokens(1, 1), zoo.tokens(2, 37)]
    if name == "minilm":
        return [zoo.sentences(*size) for size in ((1, 1), (1, 16), (3, 37), (2, 300))]
    return [zoo.images(batch) for batch in (1, 3)]


def check(name: str, source: str, path: Path) -> bool:
    def runner(session: Any) -> Run:
        return lambda feed: list(session.run(None, feed))

    theirs = runner(onnxruntime.InferenceSession(path))
    ours = runner(lanewise.InferenceSession(path))
    plain = runner(lanewise.InferenceSession(path, optimize=False))
    worst = np.zeros(3)
    for feed in feeds(name, ours):
        expected = theirs(feed)
        results = (zoo.in_pytorch(name, feed), ours(feed), plain(feed))
        worst = np.maximum(worst, [distance(result, expected) for result in results])
    passed = bool((worst <= TOLERANCE).all())
    figures = "".join(f"{error:14.1e}" for error in worst)
    print(f"{name:16}{source:14}{figures}  {'ok' if passed else 'FAILED'}", flush=True)
    return passed


def main() -> None:
    print(f"{'from ONNX Runtime':30}{'PyTorch':>14}{'lanewise':>14}{'no rewrites':>14}")
    passed = check("minilm", "published", zoo.published_minilm())
    for name in sys.argv[1:] or zoo.ARCHITECTURES:
        for exporter in zoo.EXPORTERS:
            passed &= check(name, exporter, zoo.exported(name, exporter))
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
