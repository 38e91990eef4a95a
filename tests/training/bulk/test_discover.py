import polars as pl
import pytest

from mckgc.model.errors import MckgcError
from mckgc.training.bulk.discover import MIN_CHANCE, discover


def discovered(predictor, tmp_path, **options):
    count = discover(predictor, tmp_path / "out.parquet", progress=False, **options)
    table = pl.read_parquet(tmp_path / "out.parquet")
    assert len(table) == count
    return table


@pytest.fixture(scope="module")
def every_proposal(predictor):
    """The slow way: one query at a time, and everything kept."""
    ids, relations = predictor.vocabulary.entities.ids, predictor.vocabulary.relations.ids
    best = {}
    for row, relation in enumerate(relations):
        of_heads, of_tails = (predictor.ranker.truth.chances_of_gaps(2 * row + direction) for direction in (0, 1))
        proposals = []
        for given, as_head, as_tail in zip(ids, of_heads, of_tails, strict=True):
            if as_head >= MIN_CHANCE:
                proposals += [(given, it.id, it.probability) for it in predictor.predict_tail(given, relation, k=3)]
            if as_tail >= MIN_CHANCE:
                proposals += [(it.id, given, it.probability) for it in predictor.predict_head(relation, given, k=3)]
        for head, tail, probability in proposals:
            best[head, relation, tail] = max(probability, best.get((head, relation, tail), 0))
    return best


@pytest.mark.parametrize("top", [7, 200])
def test_it_lists_the_likeliest_proposals_once_each(predictor, every_proposal, tmp_path, top):
    table = discovered(predictor, tmp_path, top=top, k=3)
    facts = table.select("head", "relation", "tail").rows()
    assert len(set(facts)) == top
    listed = table["probability"].to_list()
    assert listed == pytest.approx(sorted(every_proposal.values(), reverse=True)[:top], abs=1e-3)
    assert listed == pytest.approx([every_proposal[fact] for fact in facts], abs=1e-3)


def test_it_lists_no_known_fact_and_no_second_answer_where_one_is_the_rule(predictor, tmp_path):
    ids, relations = predictor.vocabulary.entities.ids, predictor.vocabulary.relations.ids
    rows = [(ids[head], relations[relation], ids[tail]) for head, relation, tail in predictor.triples]
    known = pl.DataFrame(rows, ["head", "relation", "tail"], orient="row")
    answered = known.filter(pl.col("head").is_unique().all().over("relation"))
    table = discovered(predictor, tmp_path, min_probability=0.05)
    assert len(table.join(answered, on="relation", how="semi")) > 0
    assert table.join(known, on=known.columns).is_empty()
    assert table.join(answered, on=["head", "relation"]).is_empty()


def test_filters_by_relation_and_probability_only_delete_rows(predictor, tmp_path):
    everything = discovered(predictor, tmp_path, k=2)
    relation, floor = everything["relation"][0], everything["probability"][20]
    some = discovered(predictor, tmp_path, k=2, relations=[relation, relation], min_probability=floor)
    assert some.equals(everything.filter(pl.col("probability") >= floor, relation=relation))
    assert discovered(predictor, tmp_path, relations=[]).columns == everything.columns


def test_most_of_the_first_facts_are_true_ones_that_the_model_lacks(predictor, graph_folder, tmp_path):
    lines = [(graph_folder / f"{split}.tsv").read_text().splitlines() for split in ("valid", "test")]
    held_out = {tuple(line.split("\t")) for split in lines for line in split}
    facts = discovered(predictor, tmp_path, top=50).select("head", "relation", "tail").rows()
    assert len(held_out.intersection(facts)) >= 35


@pytest.mark.parametrize("options", [{"top": 0}, {"k": 0}, {"min_probability": 50}, {"relations": ["no such"]}])
def test_a_bad_option_is_refused(predictor, tmp_path, options):
    with pytest.raises(MckgcError):
        discovered(predictor, tmp_path, **options)
