"""What curators have decided about a graph. It goes by ids, so that it holds for any version of that graph."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
import polars as pl

from mckgc.model.bundle.contents import TrainedModel
from mckgc.model.errors import DataError
from mckgc.model.graph.aliases import ALIASES, aliases_of
from mckgc.model.graph.rows import Rows
from mckgc.training.data.graph import Graph
from mckgc.training.data.triple_sets import SLOTS, union, without
from mckgc.training.updating.renumbering import merged_graph

Verdict = Literal["true", "false", "same", "distinct"]
RULINGS = pl.Schema(dict.fromkeys([*SLOTS, "verdict", "place"], pl.String))
"""A verdict on a fact, or on a pair of entities, whose relation is empty. Under `same`, the tail goes into the head.
The place is where it was written, for messages."""
PROBLEMS_SHOWN = 10


def rulings_on(facts: Rows, entities: pl.DataFrame, relations: pl.DataFrame, verdict: Verdict) -> pl.DataFrame:
    """`facts` has two columns for pairs."""
    relation = relations["id"].gather(facts[:, 1]) if facts.shape[1] == len(SLOTS) else pl.lit("")
    ends = pl.DataFrame({"head": entities["id"].gather(facts[:, 0]), "tail": entities["id"].gather(facts[:, -1])})
    return ends.with_columns(relation=relation, verdict=pl.lit(verdict), place=pl.lit("")).select(RULINGS.names())


def refuse(problems: list[str]) -> None:
    if problems:
        more = [f"and {len(problems) - PROBLEMS_SHOWN:,} more."] * (len(problems) > PROBLEMS_SHOWN)
        raise DataError("\n  ".join(["no decision was applied, because:", *problems[:PROBLEMS_SHOWN], *more]))


@dataclass(frozen=True)
class Decisions:
    survivors: Mapping[str, str] = field(default_factory=dict)
    """For each id that was merged away, the id that it answers as."""
    rulings: pl.DataFrame = field(default_factory=RULINGS.to_frame)
    """The other verdicts, by the survivors' ids, and one for a fact or a pair."""

    @classmethod
    def of(cls, model: TrainedModel) -> Self:
        stored: dict[Verdict, Rows] = {"true": model.confirmed, "false": model.removed, "distinct": model.distinct}
        rulings = pl.concat(rulings_on(rows, model.entities, model.relations, name) for name, rows in stored.items())
        ids = model.entities["id"]
        return cls({alias: ids[row] for alias, row in aliases_of(model.entities).items()}, _by_survivors(rulings, {}))

    def __len__(self) -> int:
        return len(self.survivors) + len(self.rulings)

    def count_beyond(self, earlier: "Decisions") -> int:
        known = _by_survivors(earlier.rulings, self.survivors)
        return len(self.survivors) - len(earlier.survivors) + len(self.rulings.join(known, [*SLOTS, "verdict"], "anti"))

    def as_rulings(self, place: str) -> pl.DataFrame:
        merges = [(survivor, "", other, "same", place) for other, survivor in self.survivors.items()]
        return pl.concat([pl.DataFrame(merges, RULINGS, orient="row"), self.rulings.with_columns(place=pl.lit(place))])

    def followed_by(self, rulings: pl.DataFrame) -> "Decisions":
        """The new rulings overrule these, and are refused if they contradict each other."""
        is_merge = pl.col("verdict") == "same"
        survivors = _merge(self.survivors, rulings.filter(is_merge).select("head", "tail").rows())
        apart = rulings.filter(pl.col("verdict") == "distinct").select("head", "tail", "place")
        problems = [
            f"{place}: {one!r} and {other!r} are rejected as duplicates, but "
            + ("an earlier update has merged them." if _same(self.survivors, one, other) else "other rows merge them.")
            for one, other, place in apart.iter_rows()
            if _same(survivors, one, other)
        ]
        later = _by_survivors(rulings.filter(~is_merge), survivors)
        true, false = (later.filter(pl.col("verdict") == name) for name in ("true", "false"))
        clashes = true.join(false, SLOTS, maintain_order="left").select(*SLOTS, "place", "place_right")
        refuse(
            problems
            + [f"{yes}: {(*fact,)} is taken as true, and as false by {no}." for *fact, yes, no in clashes.rows()]
        )
        # Where a merge makes one fact of a true and a false one, it stays.
        earlier = _by_survivors(self.rulings, survivors).sort(pl.col("verdict") != "true", maintain_order=True)
        return Decisions(survivors, pl.concat([later, earlier]).unique(SLOTS, keep="first", maintain_order=True))

    def readmitting(self, facts: pl.DataFrame) -> "Decisions":
        """Without the verdicts against these facts."""
        lifted = _by_survivors(facts, self.survivors).with_columns(verdict=pl.lit("false"))
        return replace(self, rulings=self.rulings.join(lifted, [*SLOTS, "verdict"], "anti", maintain_order="left"))

    def rows(self, verdict: Verdict, entities: pl.DataFrame, relations: pl.DataFrame) -> Rows:
        """Sorted, and without those that name an id which the tables lack. A pair has 0 for its relation."""
        named = self.rulings.filter(pl.col("verdict") == verdict)
        tables = entities, pl.DataFrame({"id": [""]}) if verdict == "distinct" else relations, entities
        for slot, table in zip(SLOTS, tables, strict=True):
            numbered = table.select(pl.col("id").alias(slot), row=pl.int_range(pl.len(), dtype=pl.Int32))
            named = named.join(numbered, slot).drop(slot).rename({"row": slot})
        return union(named.select(SLOTS).to_numpy().astype(np.int32))

    def applied_to(self, graph: Graph) -> Graph:
        """The graph as its curators would have it."""
        if not self:
            return graph
        graph = merged_graph(graph, self.survivors)
        true, false = (self.rows(name, graph.entities, graph.relations) for name in ("true", "false"))
        valid, test = (without(split, np.concatenate([true, false])) for split in (graph.valid, graph.test))
        return replace(graph, train=union(without(graph.train, false), true), valid=valid, test=test)

    def stored_in(self, model: TrainedModel) -> TrainedModel:
        """Decisions on an entity that the model lacks are left out, so that a deleted one leaves no trace."""
        entities, relations = model.entities.drop(ALIASES, strict=False), model.relations
        merged = pl.DataFrame({"id": list(self.survivors.values()), ALIASES: list(self.survivors)})
        if len(merged) and len(merged := merged.join(entities, "id", "semi")):
            aliases = merged.group_by("id").agg(pl.col(ALIASES).sort())
            entities = entities.join(aliases, "id", "left", maintain_order="left")
        return replace(
            model,
            entities=entities,
            confirmed=self.rows("true", entities, relations),
            removed=self.rows("false", entities, relations),
            distinct=np.sort(self.rows("distinct", entities, relations)[:, ::2], axis=1),
        )


def _same(survivors: Mapping[str, str], one: str, other: str) -> bool:
    return survivors.get(one, one) == survivors.get(other, other)


def _merge(earlier: Mapping[str, str], pairs: list[tuple[str, str]]) -> dict[str, str]:
    """Of the ids that the pairs join, the first that goes into no other survives; in a cycle, the first named."""
    pairs = [(earlier.get(kept, kept), earlier.get(other, other)) for kept, other in pairs]
    absorbed = {other for kept, other in pairs if kept != other}
    named = dict.fromkeys(id_ for pair in pairs for id_ in pair)
    precedence = {id_: (id_ in absorbed, place) for place, id_ in enumerate(named)}
    parents = dict(earlier)

    def root(id_: str) -> str:
        path = []
        while id_ in parents:
            path.append(id_)
            id_ = parents[id_]
        parents.update(dict.fromkeys(path, id_))
        return id_

    for pair in pairs:
        kept, other = sorted(map(root, pair), key=precedence.__getitem__)
        if kept != other:
            parents[other] = kept
    return {id_: root(id_) for id_ in list(parents)}


def _by_survivors(rulings: pl.DataFrame, survivors: Mapping[str, str]) -> pl.DataFrame:
    """Without those between two ids that are now one. A pair's ids are put in order."""
    head, tail = (pl.col(end).replace(survivors) for end in ("head", "tail"))
    swapped = (pl.col("verdict") == "distinct") & (head > tail)
    return rulings.filter((head != tail) | (pl.col("head") == pl.col("tail"))).with_columns(
        head=pl.when(swapped).then(tail).otherwise(head), tail=pl.when(swapped).then(head).otherwise(tail)
    )
