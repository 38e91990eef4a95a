"""Time to encode a graph's text and images, with an empty feature cache and again with a full one.

python -m benchmarks.encoding FOLDER...
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import torch

from mckgc.model.encoders.modality import DEFAULT_IMAGE_ENCODER, DEFAULT_TEXT_ENCODER, ModalityName
from mckgc.model.encoders.reference import EncoderRef
from mckgc.training.encoding.encode import encode_modality
from mckgc.training.reading import read_graph


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("graphs", nargs="+", type=Path, help="graph folders")
    parser.add_argument("--text-encoder", default=DEFAULT_TEXT_ENCODER)
    parser.add_argument("--image-encoder", default=DEFAULT_IMAGE_ENCODER)
    parser.add_argument("--device", type=torch.device, default="cuda" if torch.cuda.is_available() else "cpu")
    options = parser.parse_args()
    encoders: dict[ModalityName, str] = {"text": options.text_encoder, "image": options.image_encoder}
    print("| Graph | Modality | Entities | First run, s | From the cache, s |")
    print("|---|---|---|---|---|")
    for path in options.graphs:
        graph = read_graph(path)
        for name, encoder in encoders.items():
            seconds = []
            with tempfile.TemporaryDirectory() as cache:
                os.environ["MCKGC_CACHE_DIR"] = cache
                for _ in range(2):
                    start = time.perf_counter()
                    ref = EncoderRef(name=encoder, pooling="auto" if name == "text" else None)
                    modality, _notes = encode_modality(graph, name, ref, device=options.device, progress=False)
                    seconds.append(time.perf_counter() - start)
            if modality:
                times = " | ".join(f"{it:.1f}" for it in seconds)
                print(f"| {path.name} | {name} | {modality.present.sum():,} | {times} |")


if __name__ == "__main__":
    main()
