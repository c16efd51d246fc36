"""SmolLM2 in llama.cpp: its file at Q4_0, and its times as llama-bench measures them."""

import json
from dataclasses import dataclass
from pathlib import Path

import gguf
import transformers

from . import language_zoo
from .race import Array


def _interleave_halves(weights: Array, heads: int) -> Array:
    """llama.cpp rotates neighbouring elements of a head, and transformers its two halves."""
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


def _write_float32(path: Path) -> None:
    """Write SmolLM2 as a float32 GGUF file. llama.cpp's conda package lacks its converter."""
    checkpoint = language_zoo.checkpoint()
    model = transformers.AutoModelForCausalLM.from_pretrained(checkpoint).float()
    config = model.config
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])

    vocabulary = json.loads((checkpoint / "vocab.json").read_text())
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    gguf.SpecialVocab(checkpoint, load_merges=True).add_to_gguf(writer)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    # named_parameters() lists the tied embedding once, and llama.cpp uses it for the head too.
    for name, parameter in model.named_parameters():
        weights = parameter.detach().numpy()
        if "q_proj" in name:
            weights = _interleave_halves(weights, config.num_attention_heads)
        elif "k_proj" in name:
            weights = _interleave_halves(weights, config.num_key_value_heads)
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@dataclass(frozen=True)
class LlamaCpp:
    # Holds llama-bench and llama-quantize.
    programs: Path
    threads: int

    def model(self) -> Path:
        def quantize(path: Path) -> None:
            original = path.with_name("float32.gguf")
            _write_float32(original)
            # Without --pure the head would have 8 bits, where the ONNX file's has 4.
            language_zoo.output_of(
                self.programs / "llama-quantize", "--pure", original, path, "Q4_0"
            )

        return language_zoo.cached("smollm2.Q4_0.gguf", quantize)

    def prompt_seconds(self, length: int) -> float:
        return self._seconds(prompt=length, tokens=0, past=0)

    def token_seconds(self, past: int, tokens: int) -> float:
        return self._seconds(prompt=0, tokens=tokens, past=past) / tokens

    def _seconds(self, prompt: int, tokens: int, past: int) -> float:
        """The better time, with flash attention or without. Loading and warming up are left out."""
        report = language_zoo.output_of(
            *(self.programs / "llama-bench", "--model", self.model(), "--output", "json"),
            *("--n-prompt", str(prompt), "--n-gen", str(tokens), "--n-depth", str(past)),
            *("--threads", str(self.threads), "--repetitions", "1"),
            *("--n-gpu-layers", "0", "--flash-attn", "0,1"),
        )
        return min(float(test["avg_ns"]) for test in json.loads(report)) / 1e9
