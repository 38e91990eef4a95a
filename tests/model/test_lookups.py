import pytest

from mckgc.model.errors import UnknownTypeError


@pytest.mark.parametrize("by", ["embedding", "graph"])
def test_types_only_delete_neighbours(predictor, by):
    wanted = [it.id for it in predictor.neighbors("city3", 1000, by).neighbors if it.id.startswith(("firm", "country"))]
    found = predictor.neighbors("city3", 1000, by, types=["firm", "country"])
    assert [it.id for it in found.neighbors] == wanted
    assert wanted
    with pytest.raises(UnknownTypeError):
        predictor.neighbors("city3", by=by, types=["planet"])


def test_linked_neighbours_of_a_type_are_paged_and_counted_alone(predictor):
    people = [it for it in predictor.neighbors("city3", 1000, "graph").neighbors if it.id.startswith("person")]
    page = predictor.neighbors("city3", 2, "graph", 1, ["person"])
    assert (page.neighbors, page.total) == (people[1:3], len(people))
