"""The makers of the recurrent, sequence, signal, vision, random and further math operators."""

import numpy as np
from onnx import helper
from random_graphs import makes, subgraph


@makes("RNN GRU LSTM")
def _(g, op):
    x = g.pick(ranks=[3])
    units, ways = g.integer(1, 5), g.choice(1, 2)
    rows = units * {"RNN": 1, "GRU": 3, "LSTM": 4}[op]
    weights = [
        g.weights([ways, *shape]) for shape in ([rows, g.shape(x)[2]], [rows, units], [2 * rows])
    ]
    direction = "bidirectional" if ways == 2 else g.choice("forward", "reverse")
    g.add(op, g.add("Tanh", x), *weights, outputs=2, hidden_size=units, direction=direction)


@makes("ReverseSequence")
def _(g, op):
    x = g.pick(ranks=[2, 3])
    g.add(op, x, g.ints(g.random.integers(1, g.shape(x)[0] + 1, g.shape(x)[1])))


@makes("Scan")
def _(g, op):
    x = g.pick(ranks=[2, 3])
    nodes = [
        helper.make_node("Add", ["sum", "item"], ["more"]),
        helper.make_node("Tanh", ["more"], ["next"]),
    ]
    body = subgraph(nodes, ["sum", "item"], ["next", "more"])
    g.add(op, g.fresh(g.shape(x)[1:]), x, outputs=2, body=body, num_scan_inputs=1)


@makes("sequence optional")
def _(g, pattern):
    """The graph's own values are tensors, so these operators run inside a branch."""
    x, node = g.pick(), helper.make_node
    axis = g.axis(x)
    steps = [
        node("SplitToSequence", [x], ["parts"], axis=axis),
        node("SequenceAt", ["parts", g.ints(-1)], ["last"]),
        node("SequenceInsert", ["parts", "last", g.ints(0)], ["longer"]),
        node("SequenceErase", ["longer", g.ints(1)], ["shorter"]),
        node(
            "SequenceMap",
            ["shorter"],
            ["mapped"],
            body=subgraph([node("Neg", ["a"], ["b"])], ["a"], ["b"]),
        ),
        node("ConcatFromSequence", ["mapped"], ["joined"], axis=axis),
    ]
    if pattern == "optional":
        steps = [
            node("Optional", [x], ["maybe"]),
            node("OptionalHasElement", ["maybe"], ["has"]),
            node("SequenceConstruct", [x, x], ["pair"]),
            node("OptionalGetElement", ["pair"], ["same_pair"]),
            node("SequenceAt", ["same_pair", g.ints(1)], ["second"]),
            node("Where", ["has", "second", g.constant(0.0)], ["joined"]),
        ]
    other = subgraph([node("Identity", [x], ["same"])], [], ["same"])
    g.add(
        "If",
        g.choice(g.constant(True), g.fresh([], bool)),
        then_branch=subgraph(steps, [], ["joined"]),
        else_branch=other,
    )


@makes("DFT STFT")
def _(g, op):
    x = g.add("Unsqueeze", g.pick(ranks=[2]), g.ints([2]))
    if op == "DFT":
        g.add(op, x, g.ints(g.integer(1, 9)), g.ints(g.integer(0, 1)), onesided=g.choice(0, 1))
    else:
        window = g.add(
            g.choice("HannWindow", "HammingWindow", "BlackmanWindow"),
            g.ints(g.integer(1, g.shape(x)[1])),
        )
        g.add(op, x, g.ints(g.integer(1, 3)), window)


@makes("GridSample RoiAlign DeformConv LRN LpPool")
def _(g, op):
    image = g.fresh([g.integer(1, 2), g.integer(1, 3), g.integer(2, 4), g.integer(2, 4)])
    batch, channels, height, width = g.shape(image)
    # After a Conv, the image has its channels last.
    x = g.choice(image, g.add("Conv", image, g.weights([channels, channels, 1, 1])))
    if op == "GridSample":
        grid = g.add("AffineGrid", g.fresh([batch, 2, 3]), g.ints([batch, 1, 2, 3]))
        g.add(op, x, grid, padding_mode=g.choice("zeros", "border", "reflection"))
    elif op == "RoiAlign":
        g.add(op, x, g.constant([[0.25, 0.5, 2.75, 1.5]]), g.ints([batch - 1]), output_width=2)
    elif op == "DeformConv":
        g.add(op, x, g.weights([2, channels, 1, 2]), g.fresh([batch, 4, height, width - 1]))
    else:
        g.add(op, x, **({"size": 3, "alpha": 0.5} if op == "LRN" else {"kernel_shape": [2, 2]}))


@makes("CenterCropPad Unique MeanVarianceNormalization")
def _(g, op):
    x = g.pick()
    if op == "CenterCropPad":
        g.add(op, x, g.ints([g.integer(1, 7)]), axes=[g.axis(x)])
    elif op == "Unique":
        g.add(op, g.fresh(g.shape(x), np.int32), outputs=4)
    else:
        g.add(op, g.fresh([2, 3, 2, 5]))


@makes("Col2Im MaxUnpool")
def _(g, op):
    if op == "Col2Im":
        g.add(op, g.fresh([2, 8, 4]), g.ints([3, 5]), g.ints([2, 2]), strides=[1, 2])
    else:
        places = g.ints(g.random.permutation(12)[:6].reshape(1, 2, 3))
        g.add(op, g.fresh([1, 2, 3]), places, kernel_shape=[2], strides=[2])


@makes("NonMaxSuppression")
def _(g, op):
    g.add(
        op,
        g.fresh([2, 9, 4]),
        g.fresh([2, 3, 9]),
        g.ints([4]),
        g.constant([0.3]),
        g.constant([0.0]),
    )


@makes("Einsum Det")
def _(g, op):
    x = g.pick(ranks=[2, 3, 4])
    if op == "Det":
        g.add(op, g.fresh([*g.shape(x)[:-2], 3, 3]))
    else:
        g.add(op, x, g.weights([g.integer(1, 4), g.shape(x)[-1]]), equation="...ij,kj->k...i")


@makes("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss")
def _(g, op):
    x = g.add("Tanh", g.pick(ranks=[2, 3]))
    batch, classes, *rest = g.shape(x)
    labels = g.ints(g.random.integers(0, classes, [batch, *rest]))
    g.add(op, x, labels, reduction=g.choice("none", "sum", "mean"))


@makes("RandomUniformLike RandomNormalLike Bernoulli")
def _(g, op):
    """Each distribution has only one outcome, so that the result is known."""
    x = g.pick()
    if op == "Bernoulli":
        g.add(op, g.add("Cast", g.fresh(g.shape(x), bool), to=1))
    else:
        g.add(
            op, x, **({"low": 1.5, "high": 1.5} if "Uniform" in op else {"mean": 1.5, "scale": 0.0})
        )


@makes("Log1p Expm1 CumProd LogCumSumExp")
def _(g, op):
    x = g.add("Softsign", g.pick())
    axis = g.axis(x)
    g.add(
        op,
        x,
        *[g.ints(axis)] * (op == "CumProd"),
        **({"axis": axis} if op == "LogCumSumExp" else {}),
    )
