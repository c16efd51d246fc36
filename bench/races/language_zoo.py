"""Language models as their users would convert them, kept in .deps/models."""

import contextlib
import io
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

import torch
import transformers
from huggingface_hub import snapshot_download
from tokenizers import Tokenizer

from . import zoo

# The options of onnxruntime-genai's builder for each form of SmolLM2.
_BUILDER_OPTIONS = {
    "fp32": ["-p", "fp32"],
    "int4": ["-p", "int4"],
    # Computes the logits of a prompt's last token alone.
    "int4-last": ["-p", "int4", "--extra_options", "prune_lm_head=true"],
}


def cached(name: str, write: Callable[[Path], object]) -> Path:
    """The file or folder of this name, which appears only once `write` has finished it."""
    path = zoo.FOLDER / name
    if not path.exists():
        print(f"Making {name}", file=sys.stderr, flush=True)
        zoo.FOLDER.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=zoo.FOLDER) as scratch:
            write(Path(scratch, name))
            Path(scratch, name).rename(path)
    return path


def output_of(*command: str | Path, env: Mapping[str, str] | None = None) -> str:
    """Run a talkative program, and show its messages only if it fails."""
    result = subprocess.run(
        command, env=os.environ | dict(env or {}), capture_output=True, text=True, errors="replace"
    )
    if result.returncode != 0:
        raise RuntimeError(f"{command[0]} failed:\n{result.stderr[-2000:]}")
    return result.stdout


@cache
def checkpoint() -> Path:
    return Path(
        snapshot_download(zoo.SMOLLM2, allow_patterns=["*.json", "*.safetensors", "merges.txt"])
    )


def prose(length: int) -> list[int]:
    """SmolLM2's tokens for English text that every checkout has."""
    text = " ".join((Path(__file__).resolve().parents[2] / "LICENSE").read_text().split())
    tokens: list[int] = Tokenizer.from_file(str(checkpoint() / "tokenizer.json")).encode(text).ids
    if len(tokens) < length:
        raise ValueError(f"the text has {len(tokens)} tokens, not {length}")
    return tokens[:length]


def smollm2(form: str) -> Path:
    """The folder with model.onnx and genai_config.json."""

    def build(folder: Path) -> None:
        output_of(
            *(sys.executable, "-m", "onnxruntime_genai.models.builder", "-e", "cpu"),
            *("-i", checkpoint(), "-o", folder, "-c", folder.with_name("cache")),
            *_BUILDER_OPTIONS[form],
            env={"ORT_DISABLE_TELEMETRY": "1"},
        )

    return cached(f"smollm2-{form}", build)


class ShortLlama(torch.nn.Module):
    """SmolLM2 cut to two layers. Gives the logits of a whole text, without a cache."""

    def __init__(self) -> None:
        super().__init__()
        self.model = transformers.AutoModelForCausalLM.from_pretrained(
            checkpoint(), dtype=torch.float32
        )
        self.model.model.layers = self.model.model.layers[:2]
        # The exporter writes RMSNormalization only for PyTorch's own layer.
        for name, layer in list(self.model.named_modules()):
            if type(layer).__name__ == "LlamaRMSNorm":
                norm = torch.nn.RMSNorm(len(layer.weight), layer.variance_epsilon)
                norm.weight = layer.weight
                self.model.set_submodule(name, norm)
        self.eval()

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        return self.model(ids, use_cache=False).logits


def short_llama_at_opset_23() -> Path:
    def export(path: Path) -> None:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
            torch.onnx.export(
                ShortLlama(),
                (torch.from_numpy(zoo.tokens(2, 9)["input_ids"]),),
                path,
                input_names=["input_ids"],
                opset_version=23,
                dynamic_shapes=({0: "batch", 1: "length"},),
                external_data=False,
            )

    return cached("smollm2-2-layers.opset23.onnx", export)


def optimized_minilm() -> Path:
    """The published MiniLM, with its layers fused into com.microsoft's operators."""

    def optimize(path: Path) -> None:
        output_of(
            *(sys.executable, "-m", "onnxruntime.transformers.optimizer", "--model_type", "bert"),
            *("--input", zoo.published_minilm(), "--output", path),
            *("--num_heads", "12", "--hidden_size", "384"),
        )

    return cached("minilm.optimized.onnx", optimize)
