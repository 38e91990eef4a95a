import numpy as np
import torch

from mckgc.training.assembly import Assembler
from mckgc.training.scoring import descriptions
from mckgc.training.scoring.descriptions import Describer, Unseen


def test_fewer_descriptions_are_made_where_all_would_have_too_many_queries(predictor, monkeypatch):
    model = predictor.ranker.model
    whole, unseen = Assembler.like(model, 0, torch.device("cpu")), Unseen.drawn(model.triples, len(model.entities), 0)

    def queries():
        described = Describer(predictor.ranker, whole, unseen, np.random.default_rng(0)).descriptions(model.triples)
        return sum(len(np.unique(rest[:, 0])) for _, rest in described)

    most = queries() // 3
    monkeypatch.setattr(descriptions, "MOST_QUERIES", most)
    assert most / 3 < queries() <= 1.1 * most
