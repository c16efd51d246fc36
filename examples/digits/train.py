"""Train the demo's classifier, and write it beside the images held out. See README.md here."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

FOLDER = Path(__file__).parent
BRIGHTEST = 16


def to_onnx(network: MLPClassifier) -> onnx.ModelProto:
    weights = {"brightest": np.array(BRIGHTEST)}
    nodes = [
        helper.make_node("Cast", ["pixels"], ["levels"], to=TensorProto.FLOAT),
        helper.make_node("Div", ["levels", "brightest"], ["x0"]),
    ]
    for i, (weight, bias) in enumerate(zip(network.coefs_, network.intercepts_, strict=True)):
        weights |= {f"w{i}": weight, f"b{i}": bias}
        last = i + 1 == len(network.coefs_)
        activation, result = ("Softmax", "probabilities") if last else ("Relu", f"x{i + 1}")
        nodes.append(helper.make_node("Gemm", [f"x{i}", f"w{i}", f"b{i}"], [f"z{i}"]))
        nodes.append(helper.make_node(activation, [f"z{i}"], [result]))
    graph = helper.make_graph(
        nodes,
        "digits",
        [helper.make_tensor_value_info("pixels", TensorProto.UINT8, ["batch", 64])],
        [helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, ["batch", 10])],
        [numpy_helper.from_array(w.astype(np.float32), name) for name, w in weights.items()],
    )
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def main() -> None:
    pixels, labels = load_digits(return_X_y=True)
    train, test, train_labels, test_labels = train_test_split(
        pixels, labels, test_size=0.2, stratify=labels, random_state=0
    )
    network = MLPClassifier((128, 64), max_iter=500, random_state=0)
    network.fit(train / BRIGHTEST, train_labels)
    print(f"scikit-learn's accuracy: {network.score(test / BRIGHTEST, test_labels):.1%}")
    model = to_onnx(network)
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, FOLDER / "model.onnx")
    np.save(FOLDER / "images.npy", test.astype(np.uint8))
    np.save(FOLDER / "labels.npy", test_labels.astype(np.uint8))


if __name__ == "__main__":
    main()
