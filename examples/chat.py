"""Stream a reply from SmolLM2-135M-Instruct with 4-bit weights.

pip install onnxruntime-genai onnx_ir torch transformers
python examples/chat.py "Why is the sky blue?"

The first run downloads the model and converts it, which is all that needs torch and
onnxruntime-genai.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import lanewise
import numpy as np
from huggingface_hub import snapshot_download
from tokenizers.decoders import DecodeStream
from transformers import AutoTokenizer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CACHE = Path(__file__).resolve().parents[1] / ".deps/models"


def convert(folder: Path) -> None:
    """The folder appears only once it is complete, so an interrupted run leaves no broken model."""
    print(f"Converting {MODEL} into {folder}", file=sys.stderr)
    weights = snapshot_download(MODEL, allow_patterns=["*.json", "*.safetensors"])
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        builder = [sys.executable, "-m", "onnxruntime_genai.models.builder"]
        options = ["-i", weights, "-o", "model", "-p", "int4", "-e", "cpu"]
        environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
        subprocess.run(
            builder + options, cwd=scratch, env=environment, stdout=sys.stderr, check=True
        )
        Path(scratch, "model").rename(folder)


def generate(
    session: lanewise.InferenceSession, sizes: dict[str, int], prompt: list[int], limit: int
) -> Iterator[int]:
    """Yield the likeliest next token, `limit` times."""
    # One array is both a layer's past and its present, so that each token only appends to it.
    shape = (1, sizes["num_key_value_heads"], len(prompt) + limit, sizes["head_size"])
    past, present = {}, {}
    for layer in range(sizes["num_hidden_layers"]):
        for part in (f"{layer}.key", f"{layer}.value"):
            past[f"past_key_values.{part}"] = present[f"present.{part}"] = np.zeros(
                shape, np.float32
            )

    new = prompt
    for length in range(len(prompt), len(prompt) + limit):
        # The mask's length tells the model how much of the cache is in use.
        feed = {"input_ids": np.array([new]), "attention_mask": np.ones((1, length), np.int64)}
        logits = session.run(None, feed | past, out=present)[0]
        new = [int(logits[0, -1].argmax())]
        yield new[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=f"Stream a reply from {MODEL}.")
    parser.add_argument("prompt", nargs="?", default="Why is the sky blue?")
    parser.add_argument("--threads", type=int, help="default: lanewise's choice")
    parser.add_argument("--tokens", type=int, default=200, help="the most in the reply")
    parser.add_argument("--cache", type=Path, default=CACHE, help="keeps the converted model")
    arguments = parser.parse_args()

    folder = arguments.cache / "smollm2-int4"
    if not folder.exists():
        convert(folder)
    model = json.loads((folder / "genai_config.json").read_text())["model"]
    tokenizer = AutoTokenizer.from_pretrained(folder)
    chat = [{"role": "user", "content": arguments.prompt}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_dict=False)
    if not 1 <= arguments.tokens <= model["context_length"] - len(prompt):
        parser.error(f"the reply needs a token, and all must fit in {model['context_length']}")
    session = lanewise.InferenceSession(folder / "model.onnx", threads=arguments.threads)

    # A character can span several tokens, and the stream holds it back until it is whole.
    stream = DecodeStream(skip_special_tokens=True)
    times = [time.perf_counter()]
    for token in generate(session, model["decoder"], prompt, arguments.tokens):
        times.append(time.perf_counter())
        if token == model["eos_token_id"]:
            break
        print(stream.step(tokenizer.backend_tokenizer, token) or "", end="", flush=True)

    print(f"\n\nprompt: {len(prompt)} tokens, {len(prompt) / (times[1] - times[0]):.0f} a second")
    if steps := len(times) - 2:
        print(f"reply: {steps + 1} tokens, {steps / (times[-1] - times[1]):.1f} a second")


if __name__ == "__main__":
    main()
