"""The service that most people would write first, as a yardstick: sync FastAPI, FAISS `Flat` and Redis.

    python -m benchmarks.plain_service BUNDLE --port 8001 --redis-url redis://127.0.0.1:6379

It searches the bundle's own vectors with a bare ComplEx query, so it does less than `mckgc serve`: no fusion
on the query side, no re-ranking, no probabilities, no keys, metrics or logs.
"""

import argparse
import json
from pathlib import Path

import faiss
import numpy as np
import redis
import uvicorn
from fastapi import FastAPI, HTTPException, Response
from pydantic import BaseModel, Field

from mckgc.model import Predictor


class TailQuery(BaseModel):
    head: str
    relation: str
    k: int = Field(10, ge=1, le=1000)


def create_app(bundle: Path, redis_url: str) -> FastAPI:
    predictor = Predictor.load(bundle, device="cpu")
    version, vectors = predictor.version, predictor.embeddings
    relations = predictor.ranker.model.network.relation.numpy()
    ids, labels = list(predictor.vocabulary.entities.ids), list(predictor.vocabulary.entities.labels)
    entity_rows = {entity_id: row for row, entity_id in enumerate(ids)}
    relation_rows = {relation_id: row for row, relation_id in enumerate(predictor.vocabulary.relations.ids)}
    known_tails: dict[tuple[int, int], set[int]] = {}
    for head, relation, tail in zip(*predictor.triples.T.tolist(), strict=True):
        known_tails.setdefault((head, relation), set()).add(tail)
    index = faiss.IndexFlatIP(vectors.shape[1])
    index.add(vectors)
    half = vectors.shape[1] // 2
    cache = redis.Redis.from_url(redis_url)
    app = FastAPI()

    @app.get("/ready")
    def ready() -> dict[str, str]:
        return {"status": "ready"}

    @app.post("/predict/tail")
    def predict_tail(query: TailQuery) -> Response:
        key = f"plain:{version}:{query.k}:{query.relation}:{query.head}"
        if (cached := cache.get(key)) is not None:
            return Response(cached, media_type="application/json")
        if query.head not in entity_rows or query.relation not in relation_rows:
            raise HTTPException(404, "unknown entity or relation")
        head, relation = entity_rows[query.head], relation_rows[query.relation]
        h, r = vectors[head], relations[2 * relation]
        real = h[:half] * r[:half] - h[half:] * r[half:]
        imaginary = h[:half] * r[half:] + h[half:] * r[:half]
        known = known_tails.get((head, relation), set())
        scores, rows = index.search(np.concatenate([real, imaginary])[None], query.k + len(known))
        predictions = [
            {"id": ids[row], "label": labels[row], "score": score}
            for row, score in zip(rows[0].tolist(), scores[0].tolist(), strict=True)
            if row >= 0 and row not in known
        ]
        body = json.dumps({"model": version, "predictions": predictions[: query.k]})
        cache.set(key, body, ex=3600)
        return Response(body, media_type="application/json")

    return app


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("--port", type=int, default=8001)
    parser.add_argument("--redis-url", default="redis://127.0.0.1:6379")
    arguments = parser.parse_args()
    app = create_app(arguments.bundle, arguments.redis_url)
    uvicorn.run(app, host="127.0.0.1", port=arguments.port, access_log=False, log_level="warning")


if __name__ == "__main__":
    main()
