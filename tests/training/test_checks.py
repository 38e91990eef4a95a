import numpy as np
import pytest
from graph_files import write

from mckgc.training.checks import check_graph
from mckgc.training.reading import read_graph


def check(folder, **splits):
    for name, facts in splits.items():
        write(folder / f"{name}.tsv", "".join("\t".join(fact) + "\n" for fact in facts))
    return check_graph(read_graph(folder))


def random_facts(random, count, entities, relations):
    rows = random.integers([entities, relations, entities], size=(count, 3))
    return [(f"e{head}", f"r{relation}", f"e{tail}") for head, relation, tail in rows]


@pytest.mark.parametrize("seed", range(3))
def test_counts_agree_with_plain_sets(tmp_path, seed):
    random = np.random.default_rng(seed)
    rows = {name: random_facts(random, 90, 8, 3) for name in ("train", "valid", "test")}
    rows["test"] += random_facts(random, 20, 12, 5)
    train, valid, test = map(set, rows.values())
    report = check(tmp_path, **rows)

    def ends(facts):
        return {it for head, _, tail in facts for it in (head, tail)}

    relations = {relation for _, relation, _ in train}
    assert report.triples == len(train | valid | test)
    assert report.entities == len(ends(train | valid | test))
    assert report.duplicates == 290 - len(train) - len(valid) - len(test)
    assert report.self_loops == sum(head == tail for head, _, tail in train | valid | test)
    assert report.overlap.model_dump() == {
        "valid_in_train": len(valid & train),
        "test_in_train": len(test & train),
        "valid_in_test": len(valid & test),
    }
    assert report.unseen.entities == len(ends(valid | test) - ends(train))
    assert report.unseen.relations == len({relation for _, relation, _ in test} - relations)
    assert report.unseen.test_facts == sum(not ({h, t} <= ends(train) and r in relations) for h, r, t in test)
    assert f"also in train: {len(valid & train)}." in report.render()
    assert f"also in test: {len(valid & test)}." in report.render()


def test_facts_are_shown_as_read_with_the_usual_types_of_each_relation(tmp_path):
    write(
        tmp_path / "entities.tsv", "id\tlabel\ttype\na\tAda\x1b[2J\tperson|author\nb\t\tperson\nc\t\tfirm\nx\t\ttown\n"
    )
    report = check(tmp_path, triples=[("a", "owns", "y"), *((it, "in", "x") for it in "abcd")])
    assert [(it.relation, it.facts, it.heads, it.tails) for it in report.relation_types] == [
        ("in", 4, {"person": 0.5, "author": 0.25, "firm": 0.25}, {"town": 1}),
        ("owns", 1, {"author": 1, "person": 1}, {}),
    ]
    assert "a (Ada\\x1b[2J)  --owns->  y" in report.render()
    assert "person 50%, author 25%, firm 25% -> town" in report.render()


def test_inverse_and_symmetric_relations_are_found_with_the_test_facts_they_give_away(tmp_path):
    pairs = [(f"a{n}", f"b{n}") for n in range(20)]
    forward = [(a, relation, b) for a, b in pairs for relation in ("parent", "likes")]
    forward += [(a, "spouse", f"c{a}") for a, _ in pairs]
    backward = [(b, "child", a) for a, b in pairs] + [(f"c{a}", "spouse", a) for a, _ in pairs]
    test = [backward.pop(0), backward.pop(), ("a1", "child", "b1"), ("b2", "spouse", "a2")]
    forward += [(a, "likes", f"d{a}") for a, _ in pairs]
    report = check(tmp_path, train=forward + backward, test=test)
    assert [(it.relation, it.inverse, it.share) for it in report.inverses] == [
        ("child", "likes", 1),
        ("child", "parent", 1),
        ("parent", "child", 0.95),
        ("spouse", "spouse", round(38 / 39, 3)),
    ]
    assert report.inverse_leaks == 2


def test_coverage_counts_entities_and_a_missing_image_is_named(tmp_path):
    write(tmp_path / "a.png", "")
    rows = "a\tAda\tperson\tText\ta.png|gone.png\nb\tBob\t\t\tgone.png\nc\n"
    write(tmp_path / "entities.tsv", "id\tlabel\ttype\ttext\timage\n" + rows)
    np.savez(tmp_path / "text_features", ids=["a", "b"], vectors=np.eye(2))
    report = check(tmp_path, triples=[("a", "r", "b")])
    assert report.coverage.model_dump() == {
        "label": 2,
        "type": 1,
        "text": 1,
        "image": 1,
        "attribute": 0,
        "vectors": {"text": 2},
    }
    assert (report.missing_images, report.isolated_entities) == (1, 1)
    assert "gone.png" in report.render()


@pytest.mark.parametrize(("facts", "entities"), [(5, 6), (200, 205)])
def test_a_small_graph_is_called_too_thin_to_trust(facts, entities):
    report = check_graph(read_graph([(f"e{n}", "r", f"e{n + entities - facts}") for n in range(facts)]))
    assert (report.triples, report.entities, report.thin) == (facts, entities, True)
    assert "too thin to trust" in report.render()


def test_a_sound_graph_has_no_warnings_until_its_test_split_is_tiny(tmp_path):
    facts = list(dict.fromkeys(random_facts(np.random.default_rng(0), 7000, 300, 5)))
    report = check(tmp_path, train=facts[600:], test=facts[:600])
    assert (report.warnings, report.thin) == ([], False)
    assert check(tmp_path, test=facts[:20]).thin


@pytest.mark.parametrize(
    ("fact", "warned"),
    [
        (("Zoe\u0308 B", "knows", "x"), True),
        (("Zoë\xa0B", "knows", "x"), True),
        (("Zoë B ", "knows", "x"), True),
        (("Zoë B", "KNOWS", "x"), True),
        (("zoë b", "knows", "x"), False),
    ],
)
def test_ids_that_look_alike_stay_apart_and_are_pointed_out(fact, warned):
    report = check_graph(read_graph([("Zoë B", "knows", "x"), fact]))
    assert report.triples == 2
    assert ("look alike" in report.render()) == warned
