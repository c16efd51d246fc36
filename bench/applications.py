"""Programs that were written for ONNX Runtime, run unchanged on it and on lanewise's stand-in.

Each runs in two processes, which differ only in the call of replace_onnxruntime(). They must agree,
and then take turns. A time is that of the whole task, the program's own Python included.
"""

import argparse
import multiprocessing
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import lanewise
import numpy as np
from huggingface_hub import hf_hub_download

# A task returns labels, which must be equal on both runtimes, and numbers, which must be close.
Task = Callable[[], tuple[list[Any], Any]]

_ROOT = Path(__file__).resolve().parents[1]
_SENTENCES = [
    "The ferry leaves the harbour at seven, whatever the weather.",
    "Nobody had told the baker that the bridge was closed for repairs.",
    "A narrow path climbs through the pines to an old stone tower.",
    "She counted the lanterns twice and found that three were missing.",
    "By autumn the river is low enough to cross on foot.",
    "Please return the ladder before the painters arrive on Monday.",
]
# How far a task's numbers may differ, relative to the largest of them.
_TOLERANCE = 1e-3


def _magika(_: Any) -> Task:
    from magika import Magika

    model = Magika()
    paths = sorted(p for glob in ("docs/*.md", "bench/*.*", "cmake/*") for p in _ROOT.glob(glob))

    def task() -> tuple[list[Any], Any]:
        results = model.identify_paths(paths)
        return [str(result.output.label) for result in results], [r.score for r in results]

    return task


def _fastembed(_: Any) -> Task:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    name = "Xenova/all-MiniLM-L6-v2"
    TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=name), dim=384)
    model = TextEmbedding(name)
    passages = [" ".join((_SENTENCES * 2)[i % 6 :][: 1 + i % 5]) for i in range(64)]
    return lambda: ([], list(model.embed(passages)))


def _rapidocr(_: Any) -> Task:
    from PIL import Image, ImageDraw, ImageFont
    from rapidocr import RapidOCR

    page = Image.new("RGB", (900, 600), "white")
    font = ImageFont.load_default(26)
    ImageDraw.Draw(page).multiline_text((30, 30), "\n".join(_SENTENCES * 2), 0, font, spacing=20)
    engine = RapidOCR(params={"Global.log_level": "error"})

    def task() -> tuple[list[Any], Any]:
        result = engine(page)
        return [*result.txts, *result.boxes.tolist()], result.scores

    return task


def _silero_vad(speech: Any) -> Task:
    import torch
    from silero_vad import get_speech_timestamps, load_silero_vad

    model = load_silero_vad(onnx=True)
    audio = torch.from_numpy(speech)

    def task() -> tuple[list[Any], Any]:
        return get_speech_timestamps(audio, model), model(audio[20000:20512], 16000).numpy()

    return task


def _piper_tts(_: Any) -> Task:
    from piper import PiperVoice, SynthesisConfig

    file = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    voice = PiperVoice.load(
        *(hf_hub_download("rhasspy/piper-voices", file + e) for e in ("", ".json"))
    )
    # Without noise, so that the results can be compared.
    settings = SynthesisConfig(noise_scale=0, noise_w_scale=0)

    def task() -> tuple[list[Any], Any]:
        chunks = voice.synthesize(" ".join(_SENTENCES[:3]), settings)
        return [], np.concatenate([chunk.audio_float_array for chunk in chunks])

    return task


_PROGRAMS: dict[str, Callable[[Any], Task]] = {
    "magika": _magika,
    "fastembed": _fastembed,
    "rapidocr": _rapidocr,
    "silero-vad": _silero_vad,
    "piper-tts": _piper_tts,
}
# In a worker, the one task that it has loaded.
_loaded: list[Task] = []


def _load(name: str, replaces: bool, speech: Any) -> tuple[list[Any], Any]:
    if replaces:
        lanewise.replace_onnxruntime()
    _loaded.append(_PROGRAMS[name](speech))
    import onnxruntime

    assert (onnxruntime.InferenceSession is lanewise.InferenceSession) == replaces
    return _loaded[0]()


def _time() -> float:
    time.sleep(0.2)  # Until the other process's workers have stopped spinning.
    start = time.perf_counter()
    _loaded[0]()
    return time.perf_counter() - start


def _worker() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def _speech() -> Any:
    """Input for silero-vad: the speech that piper makes and a pause, three times, at 16 kHz."""
    with _worker() as worker:
        _, audio = worker.submit(_load, "piper-tts", False, None).result()
    samples = np.interp(np.arange(0, len(audio), 22050 / 16000), np.arange(len(audio)), audio)
    return np.tile(np.pad(samples, (0, 16000)), 3).astype(np.float32)


def _race(name: str, rounds: int) -> str:
    speech = _speech() if name == "silero-vad" else None
    with _worker() as theirs, _worker() as ours:
        wanted_labels, wanted = theirs.submit(_load, name, False, speech).result()
        labels, numbers = ours.submit(_load, name, True, speech).result()
        assert labels == wanted_labels, f"{name}: {labels} is not {wanted_labels}"
        largest = np.abs(wanted).max()
        np.testing.assert_allclose(numbers, wanted, 0, _TOLERANCE * largest, err_msg=name)
        times = [[side.submit(_time).result() for side in (theirs, ours)] for _ in range(rounds)]
    error = np.abs(np.subtract(numbers, wanted)).max() / largest
    before, after = np.median(times, axis=0) * 1e3
    ratio = statistics.median(slow / fast for slow, fast in times)
    return f"{name:12}{before:18.1f}{after:14.1f}{ratio:8.2f}x{len(labels):14}{error:12.1e}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", help=f"of {', '.join(_PROGRAMS)} (default: all)")
    parser.add_argument("--rounds", type=int, default=15)
    arguments = parser.parse_args()
    if unknown := set(arguments.programs) - set(_PROGRAMS):
        parser.error(f"there is no program {unknown.pop()}")
    print(
        f"{'onnxruntime, ms':>30}{'lanewise, ms':>14}{'ratio':>9}{'equal labels':>14}{'error':>12}"
    )
    for name in arguments.programs or _PROGRAMS:
        print(_race(name, arguments.rounds), flush=True)


if __name__ == "__main__":
    main()
