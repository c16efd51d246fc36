"""Rank sentences by how close they are in meaning to the first, with all-MiniLM-L6-v2.

pip install huggingface_hub tokenizers
python examples/sentence_similarity.py "How do I bake bread?" "A loaf needs yeast." "It rains."
"""

import sys

import lanewise
import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

MODEL = "Xenova/all-MiniLM-L6-v2"
EXAMPLES = [
    "A cat is asleep on the sofa.",
    "Interest rates rose again this quarter.",
    "The kitten naps on a couch.",
    "A dog runs through the park.",
]


def embed(sentences: list[str]) -> NDArray[np.float32]:
    """A unit vector for each sentence: the normalised mean of its tokens' hidden states."""
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.enable_padding()
    encodings = tokenizer.encode_batch(sentences)
    mask = np.array([encoding.attention_mask for encoding in encodings])
    session = lanewise.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))
    feed = {
        "input_ids": np.array([encoding.ids for encoding in encodings]),
        "attention_mask": mask,
        "token_type_ids": np.zeros_like(mask),
    }
    sums = (session.run(None, feed)[0] * mask[..., None]).sum(axis=1)
    return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True), np.float32)


def main() -> None:
    query, *others = sys.argv[1:] or EXAMPLES
    vectors = embed([query, *others])
    print(query)
    for score, sentence in sorted(zip(vectors[1:] @ vectors[0], others, strict=True), reverse=True):
        print(f"{score:6.2f}  {sentence}")


if __name__ == "__main__":
    main()
