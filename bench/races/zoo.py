"""Real architectures, exported as their users would export them, and kept in .deps/models."""

import contextlib
import io
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, cast

import numpy as np
import timm
import torch
import transformers
from huggingface_hub import hf_hub_download

from .race import Array

FOLDER = Path(__file__).resolve().parents[2] / ".deps/models"
EXPORTERS = ("torchscript", "dynamo")
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
DISTILGPT2 = "distilbert/distilgpt2"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
GPT2_LAYERS, GPT2_HEADS, GPT2_HEAD_SIZE = 6, 12, 64
GPT2_CACHE = [f"past_{i}" for i in range(2 * GPT2_LAYERS)]

Feed = dict[str, Array]
_random = np.random.default_rng(1)


@dataclass(frozen=True)
class Architecture:
    load: Callable[[], torch.nn.Module]
    example: Callable[[], Feed]
    # For each input, the names of its dynamic axes.
    dynamic: Mapping[str, Mapping[int, str]]


def images(batch: int) -> Feed:
    return {"image": _random.standard_normal((batch, 3, 224, 224), np.float32)}


def sentences(batch: int, length: int) -> Feed:
    mask = np.ones((batch, length), np.int64)
    mask[1:, length - length // 4 :] = 0
    ids = _random.integers(1000, 20000, mask.shape)
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(mask)}


def tokens(batch: int, length: int) -> Feed:
    return {"input_ids": _random.integers(0, 20000, (batch, length))}


def gpt2_step(length: int, past: int, batch: int = 1) -> Feed:
    shape = (batch, GPT2_HEADS, past, GPT2_HEAD_SIZE)
    return {
        "input_ids": _random.integers(0, 20000, (batch, length)),
        "attention_mask": np.ones((batch, past + length), np.int64),
    } | {name: _random.standard_normal(shape, np.float32) for name in GPT2_CACHE}


class _Encoder(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.model = transformers.AutoModel.from_pretrained(MINILM)

    def forward(self, ids: torch.Tensor, mask: torch.Tensor, types: torch.Tensor) -> Any:
        return self.model(input_ids=ids, attention_mask=mask, token_type_ids=types)[0]


class _Decoder(torch.nn.Module):
    """Takes the key-value cache as plain tensors, and gives the logits and the longer cache."""

    def __init__(self) -> None:
        super().__init__()
        self.model = transformers.AutoModelForCausalLM.from_pretrained(DISTILGPT2)

    def forward(self, ids: torch.Tensor, mask: torch.Tensor, past: list[torch.Tensor]) -> Any:
        kept = transformers.DynamicCache()
        for layer in range(GPT2_LAYERS):
            kept.update(past[2 * layer], past[2 * layer + 1], layer)
        positions = (mask.cumsum(1) - 1)[:, past[0].shape[2] :]
        result = self.model(ids, attention_mask=mask, position_ids=positions, past_key_values=kept)
        return result.logits, *(
            part for layer in kept.layers for part in (layer.keys, layer.values)
        )


class _LanguageModel(torch.nn.Module):
    """Gives the logits of a whole text, without a cache."""

    def __init__(self) -> None:
        super().__init__()
        self.model = transformers.AutoModelForCausalLM.from_pretrained(SMOLLM2, dtype=torch.float32)

    def forward(self, ids: torch.Tensor) -> Any:
        return self.model(ids, use_cache=False).logits


class _VisionTransformer(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.model = transformers.AutoModelForImageClassification.from_pretrained(
            "google/vit-base-patch16-224"
        )

    def forward(self, image: torch.Tensor) -> Any:
        return self.model(image).logits


def _untrained(name: str) -> torch.nn.Module:
    """Random weights, with statistics that keep the activations at a natural scale."""
    torch.manual_seed(1)
    model = cast(torch.nn.Module, timm.create_model(name))
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
    with torch.no_grad():
        for label, parameter in model.named_parameters():
            if label.endswith("gamma"):
                parameter.fill_(0.5)
        model.train()(torch.randn(4, 3, 224, 224))
    return model


def _classifier(load: Callable[[], torch.nn.Module]) -> Architecture:
    return Architecture(load, partial(images, 2), {"image": {0: "batch"}})


ARCHITECTURES = {
    "minilm": Architecture(
        _Encoder,
        partial(sentences, 2, 9),
        {name: {0: "batch", 1: "length"} for name in sentences(1, 1)},
    ),
    "distilgpt2": Architecture(
        _Decoder,
        partial(gpt2_step, 3, 5, 2),
        {"input_ids": {0: "batch", 1: "length"}, "attention_mask": {0: "batch", 1: "total"}}
        | {name: {0: "batch", 2: "past"} for name in GPT2_CACHE},
    ),
    "smollm2": Architecture(
        _LanguageModel, partial(tokens, 2, 9), {"input_ids": {0: "batch", 1: "length"}}
    ),
    "vit_base": _classifier(_VisionTransformer),
    "resnet18": _classifier(partial(timm.create_model, "resnet18.a1_in1k", pretrained=True)),
    "resnet50": _classifier(partial(timm.create_model, "resnet50.a1_in1k", pretrained=True)),
    "mobilenetv2": _classifier(partial(_untrained, "mobilenetv2_100")),
    "mobilenetv3": _classifier(partial(_untrained, "mobilenetv3_large_100")),
    "efficientnet_b0": _classifier(partial(_untrained, "efficientnet_b0")),
    "vit_small": _classifier(partial(_untrained, "vit_small_patch16_224")),
    "convnext_tiny": _classifier(partial(_untrained, "convnext_tiny")),
}


@cache
def _module(name: str) -> torch.nn.Module:
    return ARCHITECTURES[name].load().eval()


def _as_arguments(by_input: Mapping[str, Any]) -> tuple[Any, ...]:
    """The values as positional arguments of forward(), which takes GPT-2's cache as one list."""
    past = [value for name, value in by_input.items() if name in GPT2_CACHE]
    others = [value for name, value in by_input.items() if name not in GPT2_CACHE]
    return (*others, past) if past else tuple(others)


def _tensors(feed: Feed) -> tuple[Any, ...]:
    return _as_arguments({name: torch.from_numpy(value) for name, value in feed.items()})


def in_pytorch(name: str, feed: Feed) -> list[Array]:
    with torch.no_grad():
        result = _module(name)(*_tensors(feed))
    return [part.numpy() for part in (result if isinstance(result, tuple) else [result])]


def exported(name: str, exporter: str) -> Path:
    path = FOLDER / f"{name}.{exporter}.onnx"
    if path.exists():
        return path
    architecture = ARCHITECTURES[name]
    feed = architecture.example()
    options: dict[str, Any] = {
        "dynamo": False,
        "dynamic_axes": architecture.dynamic,
        "opset_version": 17,
    }
    if exporter == "dynamo":
        options = {"dynamic_shapes": _as_arguments(architecture.dynamic), "external_data": False}
    FOLDER.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".partial")
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        torch.onnx.export(
            _module(name), _tensors(feed), unfinished, input_names=list(feed), **options
        )
    return unfinished.rename(path)


def published_minilm() -> Path:
    return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
