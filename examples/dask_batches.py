"""Map a model over batches on a Dask cluster. A session pickles with its weights, so the workers
need lanewise but not the model's files. Give Client a scheduler's address to use other machines."""

import sys
from pathlib import Path

import lanewise
import numpy as np
from distributed import Client
from numpy.typing import NDArray

DIGITS = Path(__file__).parent / "digits"


def classify(images: NDArray[np.uint8], session: lanewise.InferenceSession) -> NDArray[np.intp]:
    (probabilities,) = session.run(None, {"pixels": images})
    return np.asarray(probabilities.argmax(axis=1))


def main() -> None:
    # The cluster supplies the parallelism, so each run keeps to one thread.
    session = lanewise.InferenceSession(DIGITS / "model.onnx", threads=1)
    batches = np.array_split(np.load(DIGITS / "images.npy"), 8)
    with Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as client:
        # Sent to each worker once, not with each batch.
        shared = client.scatter(session, broadcast=True)
        digits = np.concatenate(client.gather(client.map(classify, batches, session=shared)))
    accuracy = np.mean(digits == np.load(DIGITS / "labels.npy"))
    print(f"{len(batches)} batches on 2 workers: {accuracy:.1%} correct")
    sys.exit(0 if accuracy > 0.95 else 1)


if __name__ == "__main__":
    main()
