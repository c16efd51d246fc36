"""The zoo's models, quantised by onnxruntime.quantization in each form that it writes."""

import logging
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import hf_hub_download
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

from . import zoo

_CALIBRATION_BATCHES = 4


@dataclass(frozen=True)
class Form:
    """Weights are int8, except in the dynamic form: ONNX Runtime's ConvInteger needs uint8."""

    # None for the dynamic form.
    layout: QuantFormat | None
    activations: QuantType = QuantType.QUInt8
    per_channel: bool = True


FORMS = {
    "QDQ": Form(QuantFormat.QDQ),
    "QDQ int8": Form(QuantFormat.QDQ, QuantType.QInt8),
    "QDQ per tensor": Form(QuantFormat.QDQ, per_channel=False),
    "QOperator": Form(QuantFormat.QOperator),
    "dynamic": Form(None),
}


class _Examples(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, name: str) -> None:
        self._feeds = (zoo.ARCHITECTURES[name].example() for _ in range(_CALIBRATION_BATCHES))

    def get_next(self) -> zoo.Feed | None:
        return next(self._feeds, None)


def original(name: str) -> Path:
    return zoo.exported(name, "torchscript")


def quantized(name: str, form_name: str) -> Path:
    path = zoo.FOLDER / f"{name}.{form_name.replace(' ', '_')}.onnx"
    if path.exists():
        return path
    form = FORMS[form_name]
    source, unfinished = original(name), path.with_suffix(".partial")
    logging.disable(logging.WARNING)
    if form.layout is None:
        quantization.quantize_dynamic(source, unfinished, weight_type=QuantType.QUInt8)
    else:
        quantization.quantize_static(
            source,
            unfinished,
            _Examples(name),
            form.layout,
            per_channel=form.per_channel,
            activation_type=form.activations,
        )
    return unfinished.rename(path)


def published_minilm() -> Path:
    return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"))
