import numpy as np
from graphs import write_rows

from mckgc.model import Predictor


def test_a_name_too_common_to_link_still_hides_the_one_that_it_overlaps(tmp_path, train_quickly):
    regions = ["京都", *(f"{first}{second}" for first in "青赤白黒" for second in "森島崎野岡"), *["東京"] * 5]
    towns = [(f"t{number}", region) for number, region in enumerate(regions * 4)]
    entities = [(region, region, "") for region in dict.fromkeys(regions)]
    entities += [(town, town, f"{region}にある町。") for town, region in towns]
    write_rows(tmp_path / "entities.tsv", [("id", "label", "text"), *entities])
    write_rows(tmp_path / "triples.tsv", [(town, "in", region) for town, region in towns])
    ids = np.array([id for id, _, _ in entities])
    np.savez(tmp_path / "text_features.npz", ids=ids, vectors=np.random.default_rng(0).normal(size=(len(ids), 8)))
    with (tmp_path / "entities.tsv").open("a", encoding="utf-8") as file:
        file.write("uji\t宇治\t京都府にある。\nfuchu\t府中\t東京都にある。\n")
    predictor = Predictor.load(train_quickly(tmp_path, epochs=1))

    def excerpts(town):
        (answer,) = predictor.predict_tail(town, "in", candidates=["京都"], explain=True)
        return {each.mention.excerpt for each in answer.evidence if each.mention and each.mention.entity == town}

    assert (excerpts("uji"), excerpts("fuchu")) == ({"京都府にある。"}, set())
