"""For each operator, and for each pattern that is rewritten, a way to add it to a random graph."""

import numpy as np
import random_assorted_nodes  # noqa: F401
from onnx import TensorProto, helper, numpy_helper
from random_graphs import MAKERS, Graph, makes, subgraph

COMMON = ["Add", "Mul", "Relu", "Where", "Conv", "MatMul", "Transpose", "attention"]


def grow(seed):
    """Consecutive seeds start with each maker in turn."""
    graph = Graph(seed)
    names = list(MAKERS)
    for step in range(graph.integer(1, 8)):
        name = names[seed % len(names)] if step == 0 else graph.choice(*graph.choice(names, COMMON))
        MAKERS[name](graph, name)
    return graph


@makes(
    "Abs Neg Sqrt Exp Log Relu Sigmoid Tanh LeakyRelu Gelu Reciprocal Floor Ceil Round Sign Sin"
    " Cos Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh Erf Identity IsNaN IsInf Shape Size "
    "Dropout NonZero"
)
def _(g, op):
    g.add(op, g.pick(odd=op not in ("Erf", "Gelu", "Sigmoid", "NonZero")))


@makes("Elu Selu Celu Softplus Softsign Mish Swish HardSigmoid HardSwish ThresholdedRelu Shrink")
def _(g, op):
    g.add(op, g.pick())


@makes("Add Sub Mul Div Max Min Sum Mean Equal Greater Less GreaterOrEqual LessOrEqual")
def _(g, op):
    x = g.pick(
        np.float32 if op in ("Div", "Sum", "Mean") else g.choice(np.float32, np.float32, np.int32),
        odd=True,
    )
    g.add(op, *g.choice([x, g.partner(x)], [x, x] if op == "Mean" else [g.partner(x), x]))


@makes("Pow PRelu Mod CastLike")
def _(g, op):
    x = g.pick(np.int32 if op == "Mod" else np.float32)
    g.add(op, x, g.partner(x, np.int32 if op == "CastLike" else None, low=0.5))


@makes("And Or Xor Not BitwiseAnd BitwiseOr BitwiseXor BitwiseNot")
def _(g, op):
    x = g.pick(np.int32 if "Bit" in op else bool, odd=True)
    g.add(op, x, *([] if "Not" in op else [g.partner(x)]))


@makes("BitShift")
def _(g, op):
    g.add(
        op,
        g.fresh([3, 4], np.uint8, 0),
        g.fresh([4], np.uint8, 0),
        direction=g.choice("LEFT", "RIGHT"),
    )


@makes("Cast")
def _(g, op):
    g.add(
        op,
        g.pick(g.choice(np.float32, np.int32, bool)),
        to=g.choice(TensorProto.FLOAT, TensorProto.INT32, TensorProto.BOOL),
    )


@makes("Where")
def _(g, op):
    x = g.pick(odd=True)
    g.add(op, g.partner(x, bool), x, g.partner(x))


@makes("Clip")
def _(g, op):
    g.add(op, g.pick(odd=True), g.choice("", g.constant(0.0)), g.constant(1.5))


@makes(
    "ReduceSum ReduceMean ReduceMax ReduceMin ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp "
    "ReduceProd ReduceSumSquare"
)
def _(g, op):
    x = g.pick(odd=op in ("ReduceSum", "ReduceL1", "ReduceL2", "ReduceSumSquare"))
    if op == "ReduceLogSum":
        x = g.add("Abs", x)
    axes = g.random.permutation(len(g.shape(x)))[: g.integer(1, 3)]
    g.add(op, x, g.ints(axes), keepdims=g.choice(0, 1))


@makes("Softmax LogSoftmax Hardmax Flatten ArgMax ArgMin")
def _(g, op):
    x = g.pick()
    if op == "LogSoftmax":  # The reference takes the logarithm of a Softmax, which underflows.
        x = g.add("Tanh", x)
    g.add(op, x, axis=g.axis(x), **({"select_last_index": g.choice(0, 1)} if "Arg" in op else {}))


@makes("LpNormalization")
def _(g, op):
    x = g.add("Exp", g.add("Tanh", g.pick()))
    g.add(op, x, axis=g.axis(x), p=g.choice(1, 2))


@makes("CumSum")
def _(g, op):
    x = g.pick()
    g.add(op, x, g.ints(g.axis(x)), exclusive=g.choice(0, 1), reverse=g.choice(0, 1))


@makes("TopK")
def _(g, op):
    x = g.pick()
    axis = g.axis(x)
    g.add(
        op,
        x,
        g.ints([g.integer(1, g.shape(x)[axis])]),
        outputs=2,
        axis=axis,
        largest=g.choice(0, 1),
    )


@makes("LayerNormalization RMSNormalization")
def _(g, op):
    x = g.pick()
    axis = g.axis(x)
    g.add(
        op,
        x,
        *(g.weights(g.shape(x)[axis:]) for _ in range(1 if "RMS" in op else 2)),
        axis=axis,
        epsilon=0.1,
    )


@makes("InstanceNormalization GroupNormalization BatchNormalization")
def _(g, op):
    x = g.pick(ranks=(3, 4))
    channels = g.shape(x)[1]
    extra = {"num_groups": g.choice(1, channels)} if "Group" in op else {}
    g.add(
        op,
        x,
        *(g.weights([channels], 0.1) for _ in range(4 if "Batch" in op else 2)),
        epsilon=0.1,
        **extra,
    )


@makes("MatMul")
def _(g, op):
    x = g.pick(odd=True)
    columns = [g.shape(x)[-1], g.integer(1, 20)]
    y = g.add(
        op, x, g.weights(g.choice(columns, columns, columns[:1], [*g.shape(x)[:-2], *columns]))
    )
    finish(g, y)


@makes("Gemm")
def _(g, op):
    x = g.pick(ranks=[2])
    flips, columns = (g.choice(0, 1), g.choice(0, 1)), g.integer(1, 20)
    b = g.weights([g.shape(x)[1 - flips[0]], columns][:: -1 if flips[1] else 1])
    finish(
        g,
        g.add(
            op,
            x,
            b,
            g.weights(g.choice([columns], [1])),
            transA=flips[0],
            transB=flips[1],
            alpha=g.choice(1.0, 1.0, 0.5),
        ),
    )


def finish(g, y):
    """Adds a random epilogue to a product or a convolution."""
    for op in ("Add", "Add", "Relu", "Tanh"):
        if g.choice(True, False):
            y = g.add(op, y, g.partner(y)) if op == "Add" else g.add(op, y)


def window(g, x):
    extents = g.shape(x)[2:]
    taps = [g.integer(1, min(3, extent)) for extent in extents]
    return taps, {
        "strides": [g.integer(1, 2) for _ in taps],
        "pads": [g.integer(0, t - 1) for t in taps * 2],
    }


@makes("Conv ConvTranspose")
def _(g, op):
    x = g.pick(ranks=(3, 4, 4, 5) if op == "Conv" else (3, 4))
    channels = g.shape(x)[1]
    taps, attributes = window(g, x)
    # The reference's ConvTranspose mixes up its groups.
    groups = g.choice(1, 1, channels) if op == "Conv" else 1
    outputs = groups * g.integer(1, 3)
    shape = [outputs, channels // groups] if op == "Conv" else [channels, outputs]
    y = g.add(op, x, g.weights([*shape, *taps]), g.weights([outputs]), group=groups, **attributes)
    if g.choice(True, False):
        y = g.add("BatchNormalization", y, *(g.weights([outputs], 0.1) for _ in range(4)))
    finish(g, y)


@makes("MaxPool AveragePool")
def _(g, op):
    x = g.pick(ranks=(3, 4))
    taps, attributes = window(g, x)
    # With strides of 1, the reference's MaxPool reads its pads in another order.
    attributes["strides"][0] = 2
    g.add(
        op,
        x,
        kernel_shape=taps,
        **attributes,
        **({} if op == "MaxPool" else {"count_include_pad": g.choice(0, 1)}),
    )


@makes("GlobalAveragePool GlobalMaxPool")
def _(g, op):
    g.add(op, g.pick(ranks=[4]))


@makes("Resize")
def _(g, op):
    x = g.pick(ranks=(3, 4))
    scales = [1, 1, *(g.choice(1, 2, 1.5) for _ in g.shape(x)[2:])]
    g.add(
        op,
        x,
        "",
        g.constant(scales, np.float32),
        mode=g.choice("nearest", "linear"),
        coordinate_transformation_mode=g.choice("half_pixel", "asymmetric"),
    )


@makes("Transpose")
def _(g, op):
    x = g.pick(odd=True)
    g.add(op, x, perm=g.random.permutation(len(g.shape(x))).tolist())


@makes("Reshape")
def _(g, op):
    x = g.pick()
    leading = g.add("Slice", g.add("Shape", x), g.ints([0]), g.ints([g.integer(0, 2)]))
    g.add(op, x, g.add("Concat", leading, g.ints([-1]), axis=0))


@makes("Unsqueeze Squeeze")
def _(g, _op):
    x = g.pick(odd=True)
    axes = g.ints([g.axis(x)])
    g.add("Squeeze", g.add("Unsqueeze", x, axes), axes)


@makes("Concat Split")
def _(g, _op):
    x = g.pick(odd=True)
    axis = g.axis(x)
    length = 2 * g.shape(x)[axis]
    first = g.integer(0, length)
    g.add(
        "Split",
        g.add("Concat", x, g.add("Neg", x), axis=axis),
        g.ints([first, length - first]),
        outputs=2,
        axis=axis,
    )


@makes("Slice")
def _(g, op):
    x = g.pick(odd=True)
    g.add(
        op,
        x,
        *(
            g.ints([v])
            for v in (g.integer(0, 6), g.integer(-7, 7), g.axis(x), g.choice(1, 2, -1, -2))
        ),
    )


@makes("Expand Tile")
def _(g, op):
    x = g.pick(odd=True)
    g.add(
        op,
        x,
        g.ints(
            [g.integer(1, 2) for _ in g.shape(x)]
            if op == "Tile"
            else [2, *(3 if dim == 1 else 1 for dim in g.shape(x))]
        ),
    )


@makes("Pad")
def _(g, op):
    x = g.pick()
    mode = g.choice("constant", "edge", "reflect", "wrap")
    # onnx.reference refuses to reflect as far as the length of an axis.
    limits = [dim - 1 if mode == "reflect" else 3 for dim in g.shape(x) * 2]
    pads = [min(g.choice(0, 0, 1, 3), limit) for limit in limits]
    g.add(op, x, g.ints(pads), g.constant(0.5), mode=mode)


@makes("Trilu")
def _(g, op):
    g.add(op, g.pick(ranks=(2, 3), odd=True), g.ints(g.integer(-3, 3)), upper=g.choice(0, 1))


@makes("EyeLike")
def _(g, op):
    g.add(op, g.pick(ranks=[2]), k=g.integer(-3, 3))


@makes("DepthToSpace SpaceToDepth")
def _(g, _op):
    x = g.add("Tile", g.pick(ranks=[4]), g.ints([1, 1, 2, 2]))
    g.add(
        "DepthToSpace",
        g.add("SpaceToDepth", x, blocksize=2),
        blocksize=2,
        mode=g.choice("DCR", "CRD"),
    )


@makes("Gather Compress")
def _(g, op):
    x = g.pick()
    axis = g.axis(x)
    length = g.shape(x)[axis]
    g.add(
        op,
        x,
        g.ints(g.random.integers(-length, length, g.choice([], [3], [2, 2])))
        if op == "Gather"
        else g.fresh([length], bool),
        axis=axis,
    )


@makes("GatherElements ScatterElements")
def _(g, op):
    x = g.pick(ranks=(1, 2, 3))
    axis = g.axis(x) % len(g.shape(x))
    indices = g.ints(g.random.integers(0, g.shape(x)[axis], g.shape(x)))
    if op == "GatherElements":
        g.add(op, x, indices, axis=axis)
    else:
        g.add(
            op,
            x,
            indices,
            g.fresh(g.shape(x)),
            axis=axis,
            reduction=g.choice("none", "add", "max", "min"),
        )


@makes("GatherND ScatterND")
def _(g, op):
    x = g.pick()
    depth = g.integer(1, len(g.shape(x)))
    indices = g.ints([[g.integer(0, dim - 1) for dim in g.shape(x)[:depth]] for _ in range(3)])
    if op == "GatherND":
        g.add(op, x, indices)
    else:
        g.add(
            op,
            x,
            indices,
            g.fresh([3, *g.shape(x)[depth:]]),
            reduction=g.choice("none", "add", "mul"),
        )


@makes("OneHot")
def _(g, op):
    g.add(
        op, g.ints(g.random.integers(0, 4, (2, 3))), g.ints(4), g.fresh([2]), axis=g.integer(-3, 2)
    )


@makes("Range Constant ConstantOfShape")
def _(g, _op):
    x = g.pick(odd=True)
    shape = g.add("Shape", x)
    steps = g.add(
        "Range", g.add("Constant", value_int=0), g.add("Gather", shape, g.ints(-1)), g.ints(1)
    )
    filled = g.add(
        "ConstantOfShape", shape, value=numpy_helper.from_array(np.array([0.5], np.float32))
    )
    g.add("Add", x, g.add("Mul", filled, g.add("Cast", steps, to=TensorProto.FLOAT)))


@makes("If")
def _(g, op):
    x = g.pick(odd=True)
    branches = {
        name: subgraph([helper.make_node(inner, [x], [name])], [], [name])
        for name, inner in (("then_branch", "Neg"), ("else_branch", "Identity"))
    }
    g.add(op, g.fresh([], bool), **branches)


@makes("Loop")
def _(g, op):
    x = g.pick(odd=True)
    nodes = [
        helper.make_node("Add", ["sum", x], ["more"]),
        helper.make_node("Tanh", ["more"], ["next"]),
        helper.make_node("Identity", ["go"], ["go_on"]),
    ]
    g.add(
        op,
        g.ints(g.integer(0, 3)),
        g.constant(True),
        x,
        body=subgraph(nodes, ["i", "go", "sum"], ["go_on", "next"]),
    )


@makes("gelu silu")
def _(g, pattern):
    x = g.pick()
    if pattern == "silu":
        g.add("Mul", x, g.add("Sigmoid", x))
    else:
        gate = g.add("Add", g.add("Erf", g.add("Div", x, g.constant(2**0.5))), g.constant(1.0))
        g.add("Mul", g.add("Mul", x, gate), g.constant(0.5))


@makes("layer_norm rms_norm")
def _(g, pattern):
    x = g.pick()
    last = g.ints([-1])
    if pattern == "layer_norm":
        x = g.add("Sub", x, g.add("ReduceMean", x, last))
    variance = g.add("ReduceMean", g.add("Pow", x, g.constant(2.0)), last)
    y = g.add("Div", x, g.add("Sqrt", g.add("Add", variance, g.constant(0.1))))
    length = g.shape(x)[-1] if g.shape(x)[-1] > 1 else 3
    g.add("Add", g.add("Mul", y, g.weights([length])), g.weights([length]))


@makes("attention")
def _(g, _pattern):
    x = g.pick(ranks=[4], odd=True)
    q, k = (g.add("Transpose", x, perm=order) for order in ([0, 2, 1, 3], [0, 2, 3, 1]))
    if 0 in g.shape(x):  # The reference's Softmax fails on these.
        return
    scores = g.add("Mul", g.add("MatMul", q, k), g.constant(0.3))
    mask = g.choice(g.partner(scores), g.fresh([2, 1, 1, 1, 1]))
    weights = g.add("Softmax", g.add("Add", scores, mask))
    if g.choice(True, False):
        weights = g.add("Where", g.add("IsNaN", weights), g.constant([0.0]), weights)
    y = g.add("MatMul", weights, q)
    if len(g.shape(y)) == 4:
        g.add("Transpose", y, perm=[0, 2, 1, 3])
