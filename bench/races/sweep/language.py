"""The operators of transformers: attention, rotary embeddings and fused activations."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ..cases import Case, floats, integers, node_case

_microsoft = partial(node_case, domain="com.microsoft")
_HEADS, _HEAD_SIZE = 8, 64
_WIDTH = _HEADS * _HEAD_SIZE


def _attention() -> Iterator[Case]:
    for queries, keys in ((128, 128), (1, 1000), (16, 16)):
        label = f"{queries} queries, {keys} keys"
        lengths = (queries, keys, keys)
        by_head = [floats(1, _HEADS, length, _HEAD_SIZE) for length in lengths]
        by_token = [floats(1, length, _WIDTH) for length in lengths]
        yield node_case("Attention", label, by_head)
        mask = np.where(np.tri(queries, keys, keys // 2, bool), 0, -np.inf).astype(np.float32)
        yield node_case("Attention", f"{label}, mask of -inf", [*by_head, mask])
        yield _microsoft("MultiHeadAttention", label, by_token, num_heads=_HEADS)
    weights = [floats(_WIDTH, 3 * _WIDTH, spread=0.05), floats(3 * _WIDTH)]
    yield _microsoft("Attention", "packed", [floats(1, 128, _WIDTH)], weights, num_heads=_HEADS)
    for tokens, past in ((128, 0), (1, 500)):
        operands = [floats(1, tokens, heads * _HEAD_SIZE) for heads in (_HEADS, 2, 2)]
        operands += [floats(1, 2, past, _HEAD_SIZE) for _ in "KV"]
        operands += [np.array([tokens + past - 1], np.int32), np.array(tokens + past, np.int32)]
        label = f"{tokens} tokens after {past}"
        yield _microsoft(
            "GroupQueryAttention", label, operands, outputs=3, num_heads=_HEADS, kv_num_heads=2
        )


def cases() -> Iterator[Case]:
    yield from _attention()
    x, positions = floats(1, _HEADS, 128, _HEAD_SIZE), np.arange(128)[None]
    tables = [floats(512, _HEAD_SIZE // 2) for _ in ("cos", "sin")]
    for interleaved in (0, 1):
        label = "interleaved" if interleaved else "by halves"
        yield node_case(
            "RotaryEmbedding", label, [x], [*tables, positions], interleaved=interleaved
        )
        yield _microsoft(
            "RotaryEmbedding",
            f"{label}, Microsoft's",
            [x, positions],
            tables,
            interleaved=interleaved,
        )
    x = floats(128, 1536, spread=4)
    for op in ("Gelu", "QuickGelu"):
        yield _microsoft(op, "128x1536, Microsoft's", [x])
    for op in ("BiasGelu", "FastGelu"):
        yield _microsoft(op, "128x1536", [x], [floats(1536)])
    ids = [integers(limit, 1, 128, dtype="int32") for limit in (5000, 2)]
    tables = [floats(rows, 384) for rows in (5000, 512, 2)] + [floats(384), floats(384)]
    yield _microsoft("EmbedLayerNormalization", "128x384", ids, tables, outputs=2)
