"""Hold language models to ONNX Runtime and PyTorch. `tools/dev models` runs all the parts."""

import argparse
import hashlib
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import lanewise
import numpy as np
import onnxruntime
import torch
from check_models import TOLERANCE, distance
from races import language_zoo, zoo
from races.language_decoder import Decoder, OnnxRuntimeDecoder
from races.race import Array, Settings
from scale import mebibytes

PROMPT, FOLLOWING = 256, 64
GENERATED = 2000
THREAD_COUNTS = (1, 2, 3)
# Room for attention's scores, which are linear in the length, and for Python's own allocations.
# One more copy of the cache would take 88 MiB.
MOST_SESSION_GROWTH_MIB, MOST_RESIDENT_GROWTH_MIB = 1, 4


def on_threads(count: int) -> Settings:
    return Settings(threads=count, isa=None, rounds=0, pattern="")


def verdict(label: str, figures: str, passed: bool) -> bool:
    print(f"{label:30}{figures}  {'ok' if passed else 'FAILED'}", flush=True)
    return passed


def logits(kind: type[Decoder], form: str) -> dict[str, Array]:
    """The logits of a prompt, and of the text that follows it, which is fed a token at a time."""
    text = language_zoo.prose(PROMPT + FOLLOWING)
    decoder = kind(language_zoo.smollm2(form), len(text), on_threads(2))
    prompt = decoder.append(text[:PROMPT]).copy()
    following = [decoder.append([token]).copy() for token in text[PROMPT:]]
    return {"prompt": prompt, "tokens": np.concatenate(following)}


def check_float32() -> bool:
    ours, passed = logits(Decoder, "fp32"), True
    for phase, expected in logits(OnnxRuntimeDecoder, "fp32").items():
        error = distance([ours[phase]], [expected])
        absolute = np.abs(ours[phase] - expected).max()
        figures = f"from ONNX Runtime: {error:.1e} of the largest logit, {absolute:.1e} absolute"
        passed &= verdict(f"float32 {phase}", figures, error <= TOLERANCE)
    return passed


def check_int4() -> bool:
    def whole_text(kind: type[Decoder], form: str) -> Array:
        return np.concatenate(list(logits(kind, form).values()), dtype=np.float64)

    expected = whole_text(OnnxRuntimeDecoder, "fp32")
    ours, theirs = (
        float(np.linalg.norm(whole_text(kind, "int4") - expected) / np.linalg.norm(expected))
        for kind in (Decoder, OnnxRuntimeDecoder)
    )
    figures = f"relative RMS error from float32: lanewise {ours:.5f}, ONNX Runtime {theirs:.5f}"
    return verdict(f"int4, {len(expected)} tokens", figures, ours <= theirs)


def run_row_by_row(session: onnxruntime.InferenceSession, feed: zoo.Feed) -> list[Array]:
    """PyTorch writes one rotary table for a whole batch, which ONNX Runtime does not broadcast."""
    rows = [
        session.run(None, {name: array[row : row + 1] for name, array in feed.items()})
        for row in range(len(feed["input_ids"]))
    ]
    return [np.concatenate(output) for output in zip(*rows, strict=True)]


def check_file(
    label: str, path: Path, feeds: list[zoo.Feed], original: Callable[[zoo.Feed], list[Array]]
) -> bool:
    """Compare lanewise, with and without rewrites, with ONNX Runtime and with `original`."""
    theirs = onnxruntime.InferenceSession(path)
    sessions = [lanewise.InferenceSession(path, optimize=optimize) for optimize in (True, False)]
    worst = np.zeros(2)
    for feed in feeds:
        references = (run_row_by_row(theirs, feed), original(feed))
        for session in sessions:
            result = session.run(None, feed)
            worst = np.maximum(worst, [distance(result, expected) for expected in references])
    figures = f"from ONNX Runtime: {worst[0]:.1e}, from PyTorch: {worst[1]:.1e}"
    return verdict(label, figures, bool((worst <= TOLERANCE).all()))


def check_opset23() -> bool:
    module = language_zoo.ShortLlama()

    def in_pytorch(feed: zoo.Feed) -> list[Array]:
        return [module(torch.from_numpy(feed["input_ids"])).detach().numpy()]

    feeds = [
        zoo.tokens(1, 1),
        zoo.tokens(2, 37),
        {"input_ids": np.array([language_zoo.prose(200)])},
    ]
    return check_file(
        "Llama at opset 23", language_zoo.short_llama_at_opset_23(), feeds, in_pytorch
    )


def check_minilm() -> bool:
    feeds = [zoo.sentences(*size) for size in ((1, 1), (1, 16), (3, 37), (2, 300))]
    in_pytorch = partial(zoo.in_pytorch, "minilm")
    return check_file("optimized MiniLM", language_zoo.optimized_minilm(), feeds, in_pytorch)


def generate(threads: int) -> tuple[bool, tuple[list[int], str]]:
    """Decode greedily. Return whether memory stayed level, the tokens and their logits' digest."""
    prompt = language_zoo.prose(8)
    decoder = Decoder(language_zoo.smollm2("int4"), len(prompt) + GENERATED, on_threads(threads))

    def memory() -> Array:
        return np.array([decoder.session.memory_bytes / 2**20, mebibytes("VmRSS")])

    tokens = [int(decoder.append(prompt)[-1].argmax())]
    # Greedy decoding soon repeats itself, and then equal tokens prove less than equal logits.
    digest = hashlib.sha256()
    used = []
    for _ in range(GENERATED):
        row = decoder.append(tokens[-1:])[0]
        digest.update(row.data)
        tokens.append(int(row.argmax()))
        used.append(memory())
    # The whole cache is resident before the first token, so it is no part of the growth.
    session, resident = np.max(used, axis=0) - used[0]
    level = verdict(
        f"{GENERATED} tokens, threads={threads}",
        f"growth beyond the cache: session {session:.2f} MiB, process {resident:.2f} MiB",
        bool(session <= MOST_SESSION_GROWTH_MIB and resident <= MOST_RESIDENT_GROWTH_MIB),
    )
    return level, (tokens, digest.hexdigest())


def check_generation() -> bool:
    levels, results = zip(*map(generate, THREAD_COUNTS), strict=True)
    digests = " ".join(digest[:12] for _, digest in results)
    same = all(result == results[0] for result in results)
    return verdict("same tokens and logits", digests, same) and all(levels)


PARTS = {
    # First, since memory that other parts have freed could hide its growth.
    "generation": check_generation,
    "float32": check_float32,
    "int4": check_int4,
    "opset23": check_opset23,
    "minilm": check_minilm,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)} (default: all)"
    )
    names = parser.parse_args().parts or PARTS
    if unknown := set(names) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    results = [check() for name, check in PARTS.items() if name in names]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
