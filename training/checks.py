"""What a graph holds, and what about it would spoil a model or the figures reported for one."""

import os
from collections import defaultdict

import numpy as np
import polars as pl
from pydantic import BaseModel

from mckgc.model.encoders.attribute_values import one_row_each, shown
from mckgc.model.encoders.modality import ModalityName
from mckgc.model.graph.inverses import find_inverses
from mckgc.training.data.graph import Graph, Triples
from mckgc.training.data.triple_sets import SLOTS, as_frame
from mckgc.training.reading.files import some

FEW_HELD_OUT = 500
"""Below this many held-out facts, the 95% interval of an MRR is wider than about 3 points each way."""
FEW_FACTS = 5_000
"""A single file smaller than this cannot spare `FEW_HELD_OUT` facts."""
FEW_FACTS_PER_ENTITY = 1.0
EXAMPLES = 6
RELATIONS_SHOWN = 50


class Overlap(BaseModel):
    """How many facts two splits share."""

    valid_in_train: int
    test_in_train: int
    valid_in_test: int


class Unseen(BaseModel):
    """What valid or test names and train does not."""

    entities: int
    relations: int
    valid_facts: int
    test_facts: int


class Inverse(BaseModel):
    """`share` of `relation`'s training facts appear reversed under `inverse`: itself, if it is symmetric."""

    relation: str
    inverse: str
    share: float


class Coverage(BaseModel):
    """How many entities have each kind of side data."""

    label: int
    type: int
    text: int
    image: int
    attribute: int
    vectors: dict[ModalityName, int]


class RelationTypes(BaseModel):
    """The commonest types at each end of a relation's facts, each with its share of them."""

    relation: str
    facts: int
    heads: dict[str, float]
    tails: dict[str, float]


class Attribute(BaseModel):
    """A number or a date, with its range as it was read."""

    name: str
    entities: int
    least: int | float | str
    greatest: int | float | str


class CheckReport(BaseModel):
    entities: int
    relations: int
    triples: int
    """Distinct facts, over all splits."""
    splits: dict[str, int] | None
    duplicates: int
    self_loops: int
    isolated_entities: int
    missing_images: int
    coverage: Coverage
    overlap: Overlap
    unseen: Unseen
    inverses: list[Inverse]
    inverse_leaks: int
    """Test facts that an inverse or symmetric training fact gives away."""
    thin: bool
    """Whether the graph is too small or too sparse for its quality figures to be trusted."""
    blank_nodes: int
    examples: list[str]
    """A few facts as they were read, with their labels."""
    relation_types: list[RelationTypes]
    """The largest relation comes first."""
    attributes: list[Attribute]
    """The commonest comes first."""
    warnings: list[str]

    def render(self) -> str:
        warnings = [f"Warning: {it}" for it in self.warnings] or ["No problems found."]
        return "\n".join([self.render_contents(), "", *warnings])

    def render_contents(self) -> str:
        def covered(count: int) -> str:
            return f"{count:,} ({count / max(self.entities, 1):.0%})"

        lines = {
            "Entities": f"{self.entities:,}",
            "Relations": f"{self.relations:,}",
            "Triples": f"{self.triples:,}",
            **{f"  {name}": f"{count:,}" for name, count in (self.splits or {}).items()},
            "With a label": covered(self.coverage.label),
            "With a type": covered(self.coverage.type),
            "With text": covered(self.coverage.text),
            "With an image": covered(self.coverage.image),
            "With an attribute": covered(self.coverage.attribute),
            **{f"With {name} vectors": covered(count) for name, count in self.coverage.vectors.items()},
        }
        table = [f"{name:<20}{value}" for name, value in lines.items()]
        examples = ["", "Some facts, as read:", *(f"  {it}" for it in self.examples)] * bool(self.examples)
        return "\n".join(
            [*table, *examples, *_render_relations(self.relation_types), *_render_attributes(self.attributes)]
        )


def _render_relations(relations: list[RelationTypes]) -> list[str]:
    def usual(types: dict[str, float]) -> str:
        return ", ".join(_shown(name) + f" {share:.0%}" * (share < 0.995) for name, share in types.items()) or "no type"

    shown, lines = relations[:RELATIONS_SHOWN], ["", "Relations, with their facts and usual types:"] * bool(relations)
    width = max((len(_shown(it.relation)) for it in shown), default=0)
    for it in shown:
        types = f"  {usual(it.heads)} -> {usual(it.tails)}" if it.heads or it.tails else ""
        lines.append(f"  {_shown(it.relation):<{width}} {it.facts:>10,}{types}")
    return lines + [f"  and {len(relations) - len(shown):,} more, which --json lists"] * (len(relations) > len(shown))


def _render_attributes(attributes: list[Attribute]) -> list[str]:
    listed, lines = attributes[:RELATIONS_SHOWN], ["", "Attributes, with their entities and range:"] * bool(attributes)
    width = max((len(_shown(it.name)) for it in listed), default=0)
    lines += [f"  {_shown(it.name):<{width}} {it.entities:>10,}  {it.least} to {it.greatest}" for it in listed]
    return lines + [f"  and {len(attributes) - len(listed):,} more, which --json lists"] * (attributes != listed)


def _shown(text: str) -> str:
    """On one line, and with nothing that a terminal would obey."""
    return "".join(it if it.isprintable() else repr(it)[1:-1] for it in text[:100]) + "..." * (len(text) > 100)


def check_graph(graph: Graph) -> CheckReport:
    train, valid, test = (as_frame(split) for split in (graph.train, graph.valid, graph.test))
    valid_new, test_new = _without(valid, train), _without(test, train)
    distinct = pl.concat([train, test_new, _without(valid_new, test)])
    trained_entities = _named(graph.train[:, ::2], len(graph.entities))
    trained_relations = _named(graph.train[:, 1], len(graph.relations))
    held_out = np.concatenate([graph.valid, graph.test])
    held_out_entities = _named(held_out[:, ::2], len(graph.entities))

    def count_unseen(facts: Triples) -> int:
        return int((~(trained_entities[facts[:, ::2]].all(axis=1) & trained_relations[facts[:, 1]])).sum())

    inverses = find_inverses(graph.train)
    twins = test.join(inverses, "relation").select("relation", head="tail", tail="head", twin="inverse")
    leaks = twins.join(train.rename({"relation": "twin"}), ["head", "twin", "tail"], "semi")
    relation_ids = graph.relations["id"]
    images = graph.entities["images"].explode(empty_as_null=False)
    missing_images = [path for path in images.unique(maintain_order=True) if not os.path.isfile(path)]  # noqa: PTH113
    thinness = _thinness(graph, int(trained_entities.sum()), len(test_new if len(test) else valid_new))
    report = CheckReport(
        entities=len(graph.entities),
        relations=len(graph.relations),
        triples=len(distinct),
        splits={"train": len(train), "valid": len(valid), "test": len(test)} if graph.has_splits else None,
        duplicates=graph.duplicates,
        self_loops=int((distinct["head"] == distinct["tail"]).sum()),
        isolated_entities=int((~trained_entities & ~held_out_entities).sum()),
        missing_images=len(missing_images),
        coverage=_coverage(graph, missing_images),
        overlap=Overlap(
            valid_in_train=len(valid) - len(valid_new),
            test_in_train=len(test) - len(test_new),
            valid_in_test=len(valid) - len(_without(valid, test)),
        ),
        unseen=Unseen(
            entities=int((held_out_entities & ~trained_entities).sum()),
            relations=int((_named(held_out[:, 1], len(graph.relations)) & ~trained_relations).sum()),
            valid_facts=count_unseen(graph.valid),
            test_facts=count_unseen(graph.test),
        ),
        inverses=[
            Inverse(relation=relation_ids[relation], inverse=relation_ids[inverse], share=round(share, 3))
            for relation, inverse, share in inverses.iter_rows()
        ],
        inverse_leaks=leaks.n_unique(SLOTS),
        thin=bool(thinness),
        blank_nodes=int(graph.entities["id"].str.starts_with("_:").sum()),
        examples=_examples(graph),
        relation_types=_relation_types(graph, distinct),
        attributes=_attributes(graph),
        warnings=[],
    )
    report.warnings = [*graph.notes, *_warnings(report, missing_images), *_lookalikes(graph), *thinness]
    return report


def _examples(graph: Graph) -> list[str]:
    """The middle fact of each of the largest relations, or several of each if there are few."""

    def name(table: pl.DataFrame, row: int) -> str:
        row_id, label = table["id"][row], table["label"][row]
        return _shown(row_id) + (f" ({_shown(label)})" if label and not row_id.endswith(label) else "")

    counts = np.bincount(graph.train[:, 1])
    largest = np.argsort(-counts, kind="stable")[: min(EXAMPLES, np.count_nonzero(counts))]
    examples = []
    for relation in largest:
        rows = np.flatnonzero(graph.train[:, 1] == relation)
        for part in np.array_split(rows, min(EXAMPLES // len(largest), len(rows))):
            head, _, tail = graph.train[part[len(part) // 2]].tolist()
            names = name(graph.entities, head), name(graph.relations, int(relation)), name(graph.entities, tail)
            examples.append("{}  --{}->  {}".format(*names))
    return examples


def _relation_types(graph: Graph, facts: pl.DataFrame) -> list[RelationTypes]:
    # Entities with the same types are counted together, since there are few such sets.
    sets = graph.entities["types"].list.join("\0").cast(pl.Categorical(pl.Categories.random()))
    sizes = facts.group_by("relation").len("facts").sort("facts", "relation", descending=[True, False])

    def usual(end: str) -> dict[int, dict[str, float]]:
        found: dict[int, dict[str, float]] = defaultdict(dict)
        ends = facts.select("relation", types=sets.gather(facts[end])).group_by("relation", "types").len()
        ends = ends.with_columns(pl.col("types").cast(pl.String).str.split("\0")).explode("types", empty_as_null=False)
        counts = ends.filter(pl.col("types") != "").group_by("relation", "types").agg(pl.sum("len"))
        ranked = counts.join(sizes, "relation").sort("len", "types", descending=[True, False])
        for relation, name, count, size in ranked.group_by("relation").head(3).iter_rows():
            found[relation][name] = round(count / size, 3)
        return found

    heads, tails, ids = usual("head"), usual("tail"), graph.relations["id"]
    return [
        RelationTypes(relation=ids[row], facts=size, heads=heads[row], tails=tails[row]) for row, size in sizes.rows()
    ]


def _attributes(graph: Graph) -> list[Attribute]:
    value, both = pl.col("value"), pl.struct("value", "form")
    ranges = one_row_each(graph.entities["attributes"]).group_by("name")
    table = ranges.agg(pl.len(), least=both.get(value.arg_min()), greatest=both.get(value.arg_max()))
    return [
        Attribute(name=name, entities=count, least=shown(**least), greatest=shown(**greatest))
        for name, count, least, greatest in table.sort("len", "name", descending=[True, False]).collect().iter_rows()
    ]


def _without(facts: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    # Narrowed first, so that the hash table is never built over a large training split.
    return facts.join(others.join(facts, SLOTS, "semi"), SLOTS, "anti")


def _named(rows: Triples, count: int) -> np.ndarray[tuple[int], np.dtype[np.bool_]]:
    named = np.zeros(count, np.bool_)
    named[rows] = True
    return named


def _coverage(graph: Graph, missing_images: list[str]) -> Coverage:
    counts = graph.entities.select(
        label=pl.col("label").count(),
        type=(pl.col("types").list.len() > 0).sum(),
        text=pl.col("text").count(),
        image=pl.col("images").list.eval(~pl.element().is_in(missing_images)).list.any().sum(),
        attribute=(pl.col("attributes").list.len() > 0).sum(),
    )
    vectors = {name: int(modality.present.sum()) for name, modality in graph.vectors.items()}
    return Coverage(**counts.row(0, named=True), vectors=vectors)


def _warnings(report: CheckReport, missing_images: list[str]) -> list[str]:
    overlap, unseen = report.overlap, report.unseen
    kept_out = "Training keeps them out of its decisions."
    leaky = list(dict.fromkeys(inverse.relation for inverse in report.inverses))
    counted = [
        (report.duplicates, "Repeated rows, each counted once", ""),
        (overlap.valid_in_train, "Validation facts that are also in train", kept_out),
        (overlap.valid_in_test, "Validation facts that are also in test", kept_out),
        (overlap.test_in_train, "Test facts that are also in train", "They cannot measure prediction."),
        (
            unseen.entities,
            "Entities of valid or test with no training fact",
            "Only their text, images or attributes can place them.",
        ),
        (unseen.relations, "Relations of valid or test with no training fact", "They cannot be learned."),
        (
            report.inverse_leaks,
            "Test facts whose reverse is in train under an inverse or symmetric relation",
            f"They are easy, and flatter the test figures. See {some(leaky)}.",
        ),
        (report.blank_nodes, "Blank nodes among the entities", "Their ids mean nothing outside their own file."),
        (report.isolated_entities, "Entities that are described but in no fact", "Are their ids spelled alike?"),
        (report.missing_images, "Image files that do not exist", f"Left out: {some(missing_images)}."),
    ]
    return [f"{what}: {count:,}. {advice}".strip() for count, what, advice in counted if count]


def _lookalikes(graph: Graph) -> list[str]:
    """Ids stay as written, but two that a reader cannot tell apart are most likely a slip."""
    warnings = []
    visible = pl.col("id").str.normalize("NFKC").str.replace_many({"‘": "'", "’": "'", "“": '"', "”": '"'})
    visible = visible.str.replace_all(r"\p{Cf}", "").str.replace_all(r"\s+", " ").str.strip_chars()
    # `Apple` and `apple` may well be two entities, but `knows` and `KNOWS` are hardly two relations.
    loose = visible.str.to_lowercase().str.strip_chars_end(".")
    types = graph.entities.select(id=pl.col("types").explode(empty_as_null=False).unique())
    tables = (("Entity", graph.entities, visible), ("Relation", graph.relations, loose), ("Type", types, loose))
    for kind, table, look in tables:
        ids = table.select("id", look=look)
        alike = ids.filter(pl.col("look").is_duplicated()).sort("look", "id")["id"]
        if len(alike):
            shown = ", ".join(ascii(it) for it in alike.head(4))
            warnings.append(
                f"{kind} ids that look alike but are spelled differently, and so are kept apart: "
                f"{len(alike):,}, such as {shown}."
            )
    return warnings


def _thinness(graph: Graph, trained_entities: int, held_out: int) -> list[str]:
    reasons = []
    untrusted = "MRR, Hits@k and probabilities are too thin to trust."
    if graph.has_splits and held_out < FEW_HELD_OUT:
        reasons.append(f"Held-out facts to measure on: only {held_out:,}. {untrusted}")
    if not graph.has_splits and 0 < len(graph.train) < FEW_FACTS:
        reasons.append(f"Facts: only {len(graph.train):,}, so few can be held out. {untrusted}")
    if len(graph.train) < FEW_FACTS_PER_ENTITY * trained_entities:
        reasons.append(
            f"There are fewer training facts ({len(graph.train):,}) than entities ({trained_entities:,}). "
            "The links alone say little, so predictions rest on text and images, if there are any."
        )
    return reasons
