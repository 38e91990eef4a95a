"""Writing small graph files, and reading a graph back as ids."""

import csv
import io

from mckgc.model.encoders.attribute_values import shown_attributes


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def facts_of(graph, split="train"):
    entities, relations = graph.entities["id"].to_list(), graph.relations["id"].to_list()
    return {(entities[h], relations[r], entities[t]) for h, r, t in getattr(graph, split)}


def attributes_of(graph):
    return {id_: shown_attributes(own) for id_, own in graph.entities["id", "attributes"].rows() if own}


def entity(graph, entity_id):
    return graph.entities.row(graph.entities["id"].index_of(entity_id), named=True)
