"""The four attention operators and rotary embedding, against float64 and ONNX Runtime.

The references take arrays of the shape [batch, heads, tokens, head size].
"""

import lanewise
import numpy as np
import onnx
import pytest
from onnx import helper
from single_node import Node, each_type, in_onnxruntime, serialized, wide

PRESENT = ["y", "present_key", "present_value"]


def split(x, heads):
    return x.reshape(*x.shape[:2], heads, x.shape[2] // heads).swapaxes(1, 2)


def joined(x):
    return x.swapaxes(1, 2).reshape(x.shape[0], x.shape[2], x.shape[1] * x.shape[3])


def band(queries, keys, position=0, before=np.inf, after=0):
    """Which keys each query sees."""
    distance = np.arange(keys) - np.arange(queries)[:, None] - position
    return (distance >= -before) & (distance <= after)


def attend(q, k, v, seen=True, bias=0, scale=None, softcap=0, sinks=-np.inf):
    q, k, v = wide(q, k, v)
    k, v = (np.repeat(x, q.shape[-3] // x.shape[-3], -3) for x in (k, v))
    scores = q @ k.swapaxes(-1, -2) * (scale or q.shape[-1] ** -0.5)
    scores = softcap * np.tanh(scores / softcap) if softcap else scores
    scores = np.where(seen, scores + bias, -np.inf)
    peak = scores.max(-1, keepdims=True, initial=-1e30)
    weights = np.exp(scores - peak)
    return weights @ v / np.maximum(weights.sum(-1, keepdims=True) + np.exp(sinks - peak), 1e-300)


def rotated(x, cos, sin, interleaved):
    """The tables broadcast to [..., tokens, pairs]."""
    x, cos, sin = wide(x, cos, sin)
    pairs = np.arange(cos.shape[-1])
    first, second = (2 * pairs, 2 * pairs + 1) if interleaved else (pairs, pairs + len(pairs))
    result = x.copy()
    result[..., first] = x[..., first] * cos - x[..., second] * sin
    result[..., second] = x[..., first] * sin + x[..., second] * cos
    return result


def tables(normal, positions, pairs, dtype=np.float32):
    angles = 3 * normal(positions, pairs)
    return np.cos(angles).astype(dtype), np.sin(angles).astype(dtype)


def ints(*values):
    return np.array(values, np.int32)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16])
@pytest.mark.parametrize(
    ("queries", "past", "keys"), [(1, 200, 1), (3, 0, 70), (5, 3, 5), (50, 530, 50), (130, 0, 130)]
)
@pytest.mark.parametrize("variant", ["plain", "causal", "window", "flags", "bias", "softcap"])
def test_onnx_attention(normal, dtype, queries, past, keys, variant):
    q = normal(2, 6, queries, 20, dtype=dtype)
    k, v = (normal(2, 2, past + keys, size, dtype=dtype) for size in (20, 35))
    flags = normal(2, 1, queries, past + keys) > 0
    # This query sees no key, and gets zeros.
    flags[0, 0, 0] = False
    bias = normal(queries, past + keys, dtype=dtype)
    mask, attributes, reference = {
        "plain": (None, {"scale": 0.25}, {"scale": 0.25}),
        "causal": (None, {"is_causal": 1}, {"seen": band(queries, past + keys, past)}),
        "window": (
            None,
            {"left_window_size": 37, "right_window_size": 2},
            {"seen": band(queries, past + keys, past, 37, 2)},
        ),
        "flags": (flags, {}, {"seen": flags}),
        "bias": (bias, {}, {"bias": bias}),
        "softcap": (bias, {"softcap": 2.0}, {"bias": bias, "softcap": 2}),
    }[variant]
    inputs = [q, k[:, :, past:], v[:, :, past:], mask, k[:, :, :past], v[:, :, :past]]
    y = attend(q, k, v, **reference)
    Node("Attention", inputs, PRESENT, opset=25, **attributes).check([y, k, v], dtype, peer=False)
    inputs[:3] = map(joined, inputs[:3])
    node = Node("Attention", inputs, opset=25, q_num_heads=6, kv_num_heads=2, **attributes)
    node.check([joined(y)], dtype, peer=False)
    np.testing.assert_allclose(node.run(precision="fast")[0], joined(y), atol=1e-2)


@pytest.mark.parametrize("queries", [1, 40])
def test_keys_past_the_end_are_never_read(normal, queries):
    q, (k, v) = normal(2, 4, queries, 32), normal(2, 2, 2, 300, 32)
    counts = np.array([77, 299])
    seen = np.stack([band(queries, 300, count - queries) for count in counts])[:, None]
    y = attend(q, k, v, seen)
    for member, count in enumerate(counts):
        k[member, :, count:] = v[member, :, count:] = np.nan
    node = Node("Attention", [q, k, v, None, None, None, counts], opset=24, is_causal=1)
    node.check([y], peer=False)


@pytest.mark.parametrize("queries", [3, 30])
def test_the_is_nan_guard_clears_nan_weights_but_not_infinite_values(normal, queries):
    nodes = [
        helper.make_node("MatMul", ["q", "k"], ["scores"]),
        helper.make_node("Add", ["scores", "mask"], ["masked"]),
        helper.make_node("Softmax", ["masked"], ["weights"]),
        helper.make_node("IsNaN", ["weights"], ["lost"]),
        helper.make_node("Where", ["lost", "zero", "weights"], ["guarded"]),
        helper.make_node("MatMul", ["guarded", "v"], ["y"]),
    ]
    feed = {"q": normal(2, queries, 8), "k": normal(2, 8, 90), "v": normal(2, 90, 5)}
    feed["mask"] = normal(queries, 90)
    feed["mask"][0], feed["mask"][2, 70], feed["v"][1, 7, 3] = -np.inf, np.nan, np.inf
    model = serialized(nodes, feed, ["y"], {"zero": np.array(0, np.float32)})
    y = lanewise.InferenceSession(model).run(None, feed)[0]
    np.testing.assert_array_equal(y[0, [0, 2]], 0)
    np.testing.assert_array_equal(y[1, [0, 2]], [[0, 0, 0, np.nan, 0]] * 2)
    np.testing.assert_array_equal(y[1, 1] == np.inf, [0, 0, 0, 1, 0])


@pytest.mark.parametrize("isa", lanewise.available_isas())
@pytest.mark.parametrize(("queries", "keys"), [(2, 40), (30, 64), (61, 77), (20, 1100)])
@pytest.mark.parametrize("mask_shape", ["keys", "queries", "both"])
@pytest.mark.parametrize("steps", ["Add", "Div Add", "Mul Add", "Add Div", "Div Mul Sub", "Mul"])
def test_scales_and_masks_of_plain_nodes(normal, isa, queries, keys, mask_shape, steps):
    """A leading scale moves to Q, and the first product adds a mask that all queries share."""
    feed = {"q": normal(2, 3, queries, 32), "k": normal(2, 3, 32, keys), "v": normal(2, 3, keys, 9)}
    shape = (1 if mask_shape == "keys" else queries, 1 if mask_shape == "queries" else keys)
    feed["mask"] = normal(2, 1, *shape)
    feed["mask"][1, ..., 5::3] = np.finfo(np.float32).min if "Sub" not in steps else 1e9
    weights = {"root": np.array(32**0.5, np.float32), "factor": np.array(0.3, np.float32)}
    q, k, v, mask = wide(*feed.values())
    nodes, scores = [helper.make_node("MatMul", ["q", "k"], ["s"])], q @ k
    for op in steps.split():
        last = nodes[-1].output[0]
        inputs, scores = {
            "Add": (["mask", last], scores + mask),
            "Sub": ([last, "mask"], scores - mask),
            "Div": ([last, "root"], scores / 32**0.5),
            "Mul": (["factor", last], scores * 0.3),
        }[op]
        nodes.append(helper.make_node(op, inputs, [last + op]))
    nodes.append(helper.make_node("Softmax", nodes[-1].output, ["weights"]))
    nodes.append(helper.make_node("MatMul", ["weights", "v"], ["y"]))
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    expected = powers / powers.sum(-1, keepdims=True) @ v
    model = serialized(nodes, feed, ["y"], weights)
    for precision, margin in {"exact": 2e-5, "fast": 1e-2}.items():
        (y,) = lanewise.InferenceSession(model, isa=isa, precision=precision).run(None, feed)
        np.testing.assert_allclose(y, expected, atol=margin)


def test_memory_is_linear_in_length(normal):
    x = normal(1, 1, 6000, 8)
    node = Node("Attention", [x, x, x], opset=23, is_causal=1)
    # All the scores would take 144 MB.
    np.testing.assert_array_equal(node.run(memory_limit=4 << 20)[0], node.run()[0])


@each_type
@pytest.mark.parametrize(("queries", "lengths"), [(1, [150, 3]), (70, [70, 70]), (9, [140])])
@pytest.mark.parametrize(
    "variant", ["plain", "packed", "rotary", "interleaved", "window", "softcap", "sinks", "bias"]
)
def test_group_query_attention(normal, dtype, queries, lengths, variant):
    batch, total = len(lengths), max(lengths)
    q, k, v = (normal(batch, heads, queries, 32, dtype=dtype) for heads in (6, 2, 2))
    past = normal(2, batch, 2, total - queries, 32, dtype=dtype)
    cos, sin = tables(normal, total, 8 if variant == "interleaved" else 16, dtype)
    sinks, bias = normal(6, dtype=dtype), normal(1, 6, queries, total, dtype=dtype)
    further, attributes, reference = {
        "rotary": ([cos, sin], {"do_rotary": 1}, {}),
        "interleaved": ([cos, sin], {"do_rotary": 1, "rotary_interleaved": 1}, {}),
        "window": ([], {"local_window_size": 20}, {}),
        "softcap": ([], {"softcap": 2.0, "scale": 0.5}, {"softcap": 2, "scale": 0.5}),
        "sinks": ([None] * 4 + [sinks], {}, {"sinks": sinks[:, None, None]}),
        "bias": ([None] * 3 + [bias], {}, {"bias": bias[0]}),
    }.get(variant, ([], {}, {}))

    y, present = np.zeros(q.shape), np.zeros((2, batch, 2, total, 32))
    present[..., : total - queries, :] = past
    for member, length in enumerate(lengths):
        new = slice(length - queries, length)
        past[:, member, :, new.start :] = present[:, member, :, new.start :] = 0
        own_q, own_k = q[member], k[member]
        if "do_rotary" in attributes:
            own_q, own_k = (
                rotated(x, cos[new], sin[new], variant == "interleaved") for x in (own_q, own_k)
            )
        present[:, member, :, new] = own_k, v[member]
        seen = band(queries, total, new.start, 19 if variant == "window" else np.inf)
        y[member] = attend(own_q, *present[:, member], seen, **reference)

    tokens = [joined(x) for x in (q, k, v)]
    if variant == "packed":
        tokens = [np.concatenate(tokens, 2), None, None]
    inputs = [*tokens, *past, ints(*lengths) - 1, ints(total), *further]
    node = Node("GroupQueryAttention", inputs, PRESENT, num_heads=6, kv_num_heads=2, **attributes)
    node.check([joined(y), *present], dtype)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_cache_grows_in_place(normal, threads):
    x, (cos, sin) = normal(1, 200, 10 * 64), tables(normal, 200, 32)

    def step(first, end, caches):
        inputs = [x[:, first:end], None, None, *caches, ints(end - 1), ints(end), cos, sin]
        return Node(
            "GroupQueryAttention", inputs, PRESENT, num_heads=6, kv_num_heads=2, do_rotary=1
        )

    whole = step(0, 200, [None, None]).run()
    caches = [np.full((1, 2, 256, 64), np.nan, np.float32) for _ in range(2)]
    for first, end in [(0, 190), (190, 191), (191, 193), (193, 200)]:
        node = step(first, end, caches)
        before = [cache.copy() for cache in caches]
        fresh = node.run()
        np.testing.assert_array_equal(caches, before)
        session = node.session(threads=threads)
        results = session.run(None, node.feed, out=dict(zip(PRESENT[1:], caches, strict=True)))
        assert results[1] is caches[0]
        assert results[2] is caches[1]
        for result, expected in zip(results, fresh, strict=True):
            np.testing.assert_array_equal(result, expected)
        np.testing.assert_allclose(results[0], whole[0][:, first:end], atol=1e-5)
        if end - first == 1:
            assert session.memory_bytes < caches[0].nbytes
    for cache, expected in zip(caches, whole[1:], strict=True):
        np.testing.assert_array_equal(cache[:, :, :200], expected)
        assert np.isnan(cache[:, :, 200:]).all()


def test_tensor_scatter_in_place(normal):
    cache, update = normal(2, 3, 10, 4), normal(2, 3, 4, 4)
    expected = cache.copy()
    expected[0, :, 1:5] = update[0]
    expected[1][:, [8, 9, 0, 1]] = update[1]
    node = Node("TensorScatter", [cache, update, np.array([1, 8])], opset=24, mode="circular")
    node.session().run(None, node.feed, out={"y": cache})
    np.testing.assert_array_equal(cache, expected)

    node = Node("TensorScatter", [cache, update + 1, np.array([1, 8])], opset=24)
    with pytest.raises(lanewise.Error, match="index 8"):
        node.session().run(None, node.feed, out={"y": cache})
    np.testing.assert_array_equal(cache, expected)


def padding(form, queries, keys):
    """A mask of ONNX Runtime's for a batch of two, and the keys that it leaves."""
    ends, starts = ints(keys, keys - 3), ints(2, 0) * (form == "starts")
    seen = (np.arange(keys) < ends[:, None]) & (np.arange(keys) >= starts[:, None])
    masks = {
        "none": None,
        "ends": ends,
        "starts": np.concatenate([ends, starts]),
        "keys": seen.astype(np.int32),
        "queries": np.repeat(seen[:, None], queries, 1).astype(np.int32),
    }
    return masks[form], seen[:, None, None] | (form == "none")


@each_type
@pytest.mark.parametrize(("queries", "past"), [(1, 80), (33, 0), (6, 9)])
@pytest.mark.parametrize("form", ["none", "ends", "keys", "queries"])
@pytest.mark.parametrize("causal", [0, 1])
def test_multi_head_attention(normal, dtype, queries, past, form, causal):
    tokens, bias = normal(3, 2, queries, 72, dtype=dtype), normal(3, 1, 1, 72, dtype=dtype)
    q, k, v = (split(x, 3) for x in tokens + bias)
    old = normal(2, 2, 3, past, 24, dtype=dtype)
    k, v = np.concatenate([old, [k, v]], 3)
    mask, seen = padding(form, queries, past + queries)
    score_bias = normal(1, 3, queries, past + queries, dtype=dtype)
    y = attend(
        q,
        k,
        v,
        seen & band(queries, past + queries, past, after=0 if causal else np.inf),
        score_bias,
    )
    inputs = [*tokens, bias.ravel(), mask, score_bias, *old]
    node = Node("MultiHeadAttention", inputs, PRESENT, num_heads=3, unidirectional=causal)
    node.check([joined(y), k, v], dtype)


def test_multi_head_attention_layouts(normal):
    q, k, v = normal(3, 2, 3, 7, 8)
    y = [joined(attend(q, k, v))]
    packed = np.stack([q, k, v], 3).swapaxes(1, 2)
    Node("MultiHeadAttention", [joined(q), k, v], num_heads=3).check(y)
    # ONNX Runtime takes these two only on a GPU.
    Node("MultiHeadAttention", [packed], num_heads=3).check(y, peer=False)
    Node("MultiHeadAttention", [joined(q), packed[..., 1:, :]], num_heads=3).check(y, peer=False)

    scores = np.matmul(*wide(q, k.swapaxes(2, 3))) / 8**0.5
    node = Node("MultiHeadAttention", [*map(joined, (q, k, v))], [*PRESENT, "qk"], num_heads=3)
    # ONNX Runtime cannot infer the type of the scores.
    declared = onnx.load_from_string(node.model)
    declared.graph.output[3].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    node.model = declared.SerializeToString()
    node.check([*y, k, v, scores])


@each_type
@pytest.mark.parametrize(("queries", "past"), [(1, 20), (33, 0)])
@pytest.mark.parametrize("form", ["none", "ends", "starts", "keys", "queries"])
def test_microsoft_attention(normal, dtype, queries, past, form):
    x, bias = normal(2, queries, 40, dtype=dtype), normal(144, dtype=dtype)
    weights = normal(40, 144, dtype=dtype) / 8
    q, k, v = np.split(split(np.matmul(*wide(x, weights)) + bias, 9), 3, 1)
    old = normal(2, 2, 3, past, 16, dtype=dtype)
    present = np.concatenate([old, [k, v]], 3)
    mask, seen = padding(form, queries, past + queries)
    inputs = [x, weights, bias, mask, old if past else None]
    node = Node("Attention", inputs, ["y", "present"], constants=[1, 2], num_heads=3)
    node.check([joined(attend(q, *present, seen)), present], dtype)


def test_microsoft_attention_with_wider_values(normal):
    x, weights, bias = normal(2, 9, 10), normal(10, 56) / 3, normal(56)
    q, k, v = (
        split(part, 2) for part in np.split(np.matmul(*wide(x, weights)) + bias, [16, 32], 2)
    )
    node = Node(
        "Attention",
        [x, weights, bias],
        num_heads=2,
        qkv_hidden_sizes=[16, 16, 24],
        unidirectional=1,
    )
    node.check([joined(attend(q, k, v, band(9, 9)))])


@each_type
@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("pairs", [1, 7, 20, 32])
def test_rotary_embedding(normal, dtype, interleaved, pairs):
    x, (cos, sin) = normal(2, 3, 5, 64, dtype=dtype), tables(normal, 30, pairs, dtype)
    ids = np.random.default_rng(1).integers(0, 30, (2, 5))
    y = rotated(x, cos[ids][:, None], sin[ids][:, None], interleaved)
    attributes = {"interleaved": interleaved, "rotary_embedding_dim": 2 * pairs, "num_heads": 3}
    Node("RotaryEmbedding", [x, ids, cos, sin], **attributes).check([y], dtype)
    Node("RotaryEmbedding", [joined(x), ids, cos, sin], **attributes).check([joined(y)], dtype)
    Node("RotaryEmbedding", [x, cos, sin, ids], opset=23, **attributes).check([y], dtype)
    Node("RotaryEmbedding", [x, cos[ids], sin[ids]], opset=23, **attributes).check([y], dtype)
    node = Node("RotaryEmbedding", [x, np.array([4]), cos, sin], **attributes)
    node.check([rotated(x, cos[4:9], sin[4:9], interleaved)], dtype)


@pytest.mark.parametrize("with_ids", [False, True])
def test_padding_after_query_seqlens_needs_no_position(normal, with_ids):
    x, past, (cos, sin) = normal(1, 4, 32), normal(1, 2, 3, 16), tables(normal, 5, 8)

    def run(tokens, *counts):
        ids = np.array([[3, 4, -1, -1][:tokens]]) if with_ids else None
        inputs = [*[x[:, :tokens]] * 3, past, past, ints(4), ints(5), cos, sin, ids]
        inputs += [*[None] * 6, ints(*counts)] if counts else []
        heads = {"num_heads": 2, "kv_num_heads": 2}
        return Node("GroupQueryAttention", inputs, PRESENT, do_rotary=1, **heads).run()

    padded, plain = run(4, 2), run(2)
    np.testing.assert_allclose(padded[0][:, :2], plain[0], atol=1e-6)
    np.testing.assert_array_equal(padded[1:], plain[1:])


def test_the_rarer_padding_masks_are_read_as_in_onnxruntime(normal):
    x, weights, bias = normal(2, 5, 32), normal(32, 96) / 6, normal(96)
    for node in (
        Node("Attention", [x, weights, bias, np.int32([[1], [0]])], num_heads=2),
        Node("Attention", [x, weights, bias, np.int32([[1]])], num_heads=2),
        Node("MultiHeadAttention", [x, x, x, None, ints(3, 4, 0, 5, 10, 0, 5, 10)], num_heads=2),
    ):
        node.check(in_onnxruntime(node.model, node.feed))


def test_bad_inputs(normal):
    x, cache, (cos, sin) = normal(1, 2, 32), normal(1, 2, 3, 16), tables(normal, 4, 8)

    def grouped(last, total, *further, past=cache, **attributes):
        inputs = [x, x, x, past, past, ints(last), ints(total), *further]
        attributes = {"num_heads": 2, "kv_num_heads": 2} | attributes
        return Node("GroupQueryAttention", inputs, PRESENT, **attributes)

    grouped(5, 5).refuses("seqlens_k holds 5")
    grouped(-7, 5).refuses("seqlens_k holds -7")
    grouped(8, 9).refuses("7 past tokens")
    grouped(4, -1).refuses("negative")
    grouped(4, 5, past=cache[..., :8]).refuses("past_key")
    grouped(4, 5, cos, sin, do_rotary=1).refuses("position")
    grouped(4, 5, do_rotary=1).refuses("cos_cache")
    grouped(4, 5, None, None, None, normal(1, 2, 2, 4)).refuses("attention_bias")
    grouped(4, 5, num_heads=3).refuses("multiple")
    grouped(4, 5, kv_num_heads=0).refuses("kv_num_heads")
    grouped(4, 5, local_window_size=0).refuses("local_window_size")
    grouped(4, 5, k_quant_type="PER_TENSOR").refuses("unsupported")
    Node("MultiHeadAttention", [x, x, x], num_heads=5).refuses("heads")
    Node("MultiHeadAttention", [x, x, x, None, ints(1, 1, 1)], num_heads=2).refuses("mask")
    Node("Attention", [x, normal(32, 50), normal(50)], num_heads=2).refuses("divide")
    Node("Attention", [cache, cache[..., :8], cache], opset=23).refuses("do not fit")
    Node("Attention", [cache] * 3 + [normal(2, 3)], opset=23).refuses("attn_mask")
    Node("Attention", [cache] * 3 + [None] * 3 + [np.array([4])], opset=24).refuses("holds 4")
    for position in (-1, 4):
        Node("RotaryEmbedding", [x, np.array([[0, position]]), cos, sin]).refuses("position")
    Node("Attention", [cache] * 3, opset=23, scale=0.0).refuses("'scale' of 0")
    rotary = [cache, cos, sin, np.arange(3)[None]]
    Node("RotaryEmbedding", rotary, opset=23, rotary_embedding_dim=8).refuses("4 columns")
