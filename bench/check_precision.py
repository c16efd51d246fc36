"""Measure the fast precision on trained models and real inputs. Run it as `tools/dev precision`."""

import sys
from collections.abc import Iterator
from pathlib import Path

import lanewise
import numpy as np
import onnxruntime
import skimage.data
import skimage.transform
import transformers
from races import zoo
from races.race import Array, Settings

MOST_ERROR = 1e-3
ROOT = Path(__file__).resolve().parents[1]


def paragraphs() -> list[str]:
    """English prose that every checkout has."""
    parts = (" ".join(part.split()) for part in (ROOT / "LICENSE").read_text().split("\n\n"))
    return [part for part in parts if len(part) > 200]


def text(model: str, length: int) -> Array:
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    return np.array(
        [tokenizer(" ".join(paragraphs()), truncation=True, max_length=length).input_ids]
    )


def photographs(mean: list[float], deviation: list[float]) -> zoo.Feed:
    names = ("astronaut", "chelsea", "coffee", "rocket")
    pixels = np.stack(
        [skimage.transform.resize(getattr(skimage.data, name)(), (224, 224)) for name in names]
    )
    return {
        "image": np.ascontiguousarray(
            ((pixels - mean) / deviation).transpose(0, 3, 1, 2), np.float32
        )
    }


def cases() -> Iterator[tuple[str, Path, zoo.Feed]]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(zoo.MINILM)
    batch = tokenizer(
        paragraphs()[:8], padding=True, truncation=True, max_length=128, return_tensors="np"
    )
    yield "MiniLM-L6", zoo.published_minilm(), dict(batch)
    prompt = zoo.gpt2_step(256, 0) | {"input_ids": text(zoo.DISTILGPT2, 256)}
    yield "distilgpt2", zoo.exported("distilgpt2", "dynamo"), prompt
    yield "SmolLM2-135M", zoo.exported("smollm2", "dynamo"), {"input_ids": text(zoo.SMOLLM2, 256)}
    yield (
        "ResNet-50",
        zoo.exported("resnet50", "dynamo"),
        photographs([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
    )
    yield "ViT-base", zoo.exported("vit_base", "dynamo"), photographs([0.5] * 3, [0.5] * 3)


def worst_error(outputs: list[Array], expected: list[Array]) -> float:
    """The largest relative error of any output: its difference's norm over its expected norm."""
    pairs = zip(outputs, (output.astype(np.float64) for output in expected), strict=True)
    return float(np.max([np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in pairs]))


def main() -> None:
    # Blocking this import turns OpenVINO's telemetry off.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    from races.models import openvino_contender, openvino_has_bfloat16

    columns = ("exact", "fast", "bfloat16", "MiB, exact", "MiB, fast")
    print(f"{'from ONNX Runtime':20}" + "".join(f"{column:>12}" for column in columns))
    passed = True
    for name, path, feed in cases():
        expected = onnxruntime.InferenceSession(path).run(None, feed)
        sessions = [
            lanewise.InferenceSession(path, precision=precision) for precision in ("exact", "fast")
        ]
        memory = "".join(f"{session.memory_bytes / 2**20:12.0f}" for session in sessions)
        exact, fast = (worst_error(session.run(None, feed), expected) for session in sessions)
        narrow = np.nan
        if openvino_has_bfloat16():
            narrow = worst_error(
                openvino_contender(path, feed, Settings(1, None, 1, ""), "bf16")(), expected
            )
        passed &= fast <= MOST_ERROR
        verdict = "ok" if fast <= MOST_ERROR else "FAILED"
        print(f"{name:20}{exact:12.1e}{fast:12.1e}{narrow:12.1e}{memory}  {verdict}", flush=True)
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
