"""SmolLM2-135M with 4-bit weights: prompts, and the tokens that follow them.

No contender samples a token: all are fed a fixed text. They round differently, so their results
are not compared here. check_language.py holds lanewise's to those of the float32 model.
"""

import json
import math
import sys
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import onnx
import onnxruntime_genai
from onnx import helper

from . import language_zoo
from .bandwidth import Bandwidth
from .language_decoder import Decoder, OnnxRuntimeDecoder
from .language_llama_cpp import LlamaCpp
from .race import MEMORY_LIMIT, OURS, Contender, Race, Settings

# Each prompt's length, and the share of --rounds that it runs: long prompts are slow.
_PROMPTS = {128: 1, 1024: 1 / 3}
# A token's time is the mean of this many in a row.
_TOKENS = 16


class _GenaiDecoder:
    """onnxruntime-genai, with the methods of Decoder."""

    def __init__(self, folder: Path, capacity: int, settings: Settings) -> None:
        config = onnxruntime_genai.Config(str(folder))
        options = {"session_options": {"intra_op_num_threads": settings.threads}}
        config.overlay(json.dumps({"model": {"decoder": options}}))
        self._model = onnxruntime_genai.Model(config)
        parameters = onnxruntime_genai.GeneratorParams(self._model)
        # A generator that reaches its limit counts as finished.
        parameters.set_search_options(max_length=capacity + 1)
        self._generator = onnxruntime_genai.Generator(self._model, parameters)

    def append(self, tokens: Sequence[int]) -> None:
        self._generator.append_tokens(tokens)

    def rewind(self, length: int) -> None:
        self._generator.rewind_to(length)


_AnyDecoder = Decoder | _GenaiDecoder


def _peers(folder: Path, capacity: int, settings: Settings) -> dict[str, _AnyDecoder]:
    return {
        "onnxruntime": OnnxRuntimeDecoder(folder, capacity, settings),
        "genai": _GenaiDecoder(folder, capacity, settings),
    }


def _prompt_seconds(decoder: _AnyDecoder, prompt: list[int]) -> float:
    decoder.rewind(0)
    start = time.perf_counter()
    decoder.append(prompt)
    return time.perf_counter() - start


def _token_seconds(decoder: _AnyDecoder, past: int, tokens: list[int]) -> float:
    # One untimed token wakes the threads and refills the CPU's caches after another's turn.
    decoder.rewind(past)
    decoder.append(tokens[:1])
    decoder.rewind(past)
    start = time.perf_counter()
    for token in tokens:
        decoder.append([token])
    return (time.perf_counter() - start) / len(tokens)


def _product_bytes(folder: Path) -> int:
    """The size of all the products' weights and scales, as the file stores them."""
    graph = onnx.load(folder / "model.onnx", load_external_data=False).graph
    names = {name for node in graph.node if node.op_type == "MatMulNBits" for name in node.input}
    return sum(
        math.prod(tensor.dims) * helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
        for tensor in graph.initializer
        if tensor.name in names
    )


def _prompt_contenders(form: str, length: int, settings: Settings) -> dict[str, Contender]:
    folder, prompt = language_zoo.smollm2(form), language_zoo.prose(length)
    decoders = {OURS: Decoder(folder, length, settings), **_peers(folder, length, settings)}
    for decoder in decoders.values():
        decoder.append(prompt)
    return {name: partial(_prompt_seconds, decoder, prompt) for name, decoder in decoders.items()}


def _token_contenders(past: int, settings: Settings) -> tuple[dict[str, Contender], int]:
    """The contenders for decoding after `past` tokens, and the bytes that each token must read."""
    folder, text = language_zoo.smollm2("int4"), language_zoo.prose(past + _TOKENS)
    ours = Decoder(folder, len(text), settings)
    decoders = {OURS: ours, **_peers(folder, len(text), settings)}
    for decoder in decoders.values():
        decoder.append(text[:past])
    contenders: dict[str, Contender] = {
        name: partial(_token_seconds, decoder, past, text[past:])
        for name, decoder in decoders.items()
    }
    bytes_read = _product_bytes(folder) + ours.cache_bytes_per_token * (past + _TOKENS // 2)
    bandwidth = Bandwidth()
    # The bandwidth comes first, so that it is measured just before lanewise's turn.
    return {
        MEMORY_LIMIT: lambda: bytes_read / bandwidth.bytes_per_second()
    } | contenders, bytes_read


def suite(settings: Settings, llama_cpp_programs: Path) -> Iterator[Race]:
    llama_cpp = None
    if (llama_cpp_programs / "llama-bench").exists():
        llama_cpp = LlamaCpp(llama_cpp_programs, settings.threads)
    else:
        print(f"Racing without llama.cpp, which is not in {llama_cpp_programs}", file=sys.stderr)

    for length, share in _PROMPTS.items():
        race = partial(
            Race, tolerance=None, self_timed=True, rounds=math.ceil(settings.rounds * share)
        )
        # llama.cpp computes only the last token's logits, so it would do less work in this race.
        if settings.wants(name := f"prompt of {length}, all logits"):
            yield race(name, _prompt_contenders("int4", length, settings))
        if settings.wants(name := f"prompt of {length}, last logits"):
            contenders = _prompt_contenders("int4-last", length, settings)
            if llama_cpp:
                contenders["llama.cpp"] = partial(llama_cpp.prompt_seconds, length)
            yield race(name, contenders)
        if settings.wants(name := f"token after {length}"):
            contenders, bytes_read = _token_contenders(length, settings)
            if llama_cpp:
                contenders["llama.cpp"] = partial(llama_cpp.token_seconds, length, _TOKENS)
            yield race(name, contenders, bystanders=(MEMORY_LIMIT,), bytes_read=bytes_read)
