import numpy as np
from graphs import write_rows

from mckgc.training import train
from mckgc.training.data.inverse_relations import inverse_pairs, missing_twins


def test_twins_are_missing_only_under_relations_that_mostly_have_them():
    def chain(relation, start, end):
        return np.array([(n, relation, n + 1) for n in range(start, end)], np.int32)

    symmetric = chain(0, 0, 20), chain(0, 1, 20)[:, ::-1]
    inverse = chain(1, 30, 50), chain(2, 30, 49)[:, ::-1]
    seldom_returned = chain(3, 60, 90), chain(3, 60, 70)[:, ::-1]
    facts = np.concatenate([*symmetric, *inverse, *seldom_returned])
    assert inverse_pairs(facts).tolist() == [[0, 0], [1, 2], [2, 1]]
    assert missing_twins(facts, inverse_pairs(facts)).tolist() == [[1, 0, 0], [50, 2, 49]]


def test_the_embedding_is_not_taught_that_a_missing_twin_is_false(tmp_path):
    rng = np.random.default_rng(0)
    # Nearly everyone knows the first few, so these are strong rivals of any twin.
    pairs = [(f"e{a}", f"e{b}") for a in range(100) for b in range(a) if rng.random() < (0.9 if b < 12 else 0.1)]
    pairs = rng.permutation(pairs).tolist()
    twins = [(b, "knows", a) for a, b in pairs]
    write_rows(tmp_path / "train.tsv", [(a, "knows", b) for a, b in pairs] + twins[400:])
    write_rows(tmp_path / "valid.tsv", twins[:200])
    write_rows(tmp_path / "test.tsv", twins[200:400])
    summary = train(tmp_path, tmp_path / "bundle", rerank=False, dimension=32, progress=False)
    assert summary.evaluation.mrr > 0.9
