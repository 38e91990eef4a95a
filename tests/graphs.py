"""A small generated world with regularities to learn: people, firms, cities and countries."""

import numpy as np

CITIES, COUNTRIES, FIRMS, PEOPLE = 30, 6, 24, 240


def world(seed=0):
    """Its facts, and a (type, label, text, group) for each entity id. Features tell the groups apart."""
    rng = np.random.default_rng(seed)

    def name():
        return "".join(rng.choice(list("bdfgklmnprtvz")) + rng.choice(list("aeiou")) for _ in range(3)).title()

    entities, facts = {}, set()
    for kind, count in (("country", COUNTRIES), ("city", CITIES), ("firm", FIRMS)):
        for number in range(count):
            entities[f"{kind}{number}"] = (kind, name(), "", number % COUNTRIES)
    facts |= {(f"city{n}", "in_country", f"country{n % COUNTRIES}") for n in range(CITIES)}
    facts |= {(f"firm{n}", "based_in", f"city{n}") for n in range(FIRMS)}
    for number in range(PEOPLE):
        person, city, firm = f"person{number}", rng.integers(CITIES), rng.integers(FIRMS)
        born = entities[f"city{city}"][1]
        entities[person] = ("person", f"{name()} {name()}", f"Was born in {born}.", city % COUNTRIES)
        facts |= {
            (person, "born_in", f"city{city}"),
            (person, "citizen_of", f"country{city % COUNTRIES}"),
            (person, "works_at", f"firm{firm}"),
            (person, "lives_in", f"city{firm}"),
        }
        friend = f"person{rng.integers(PEOPLE)}"
        facts |= {(person, "knows", friend), (friend, "knows", person)}
    return sorted(facts), entities


def write_rows(path, rows):
    path.write_text("".join("\t".join(row) + "\n" for row in rows), "utf-8")


def write_world(folder, seed=0, splits=True):
    """The world as a graph folder, with its own feature vectors, so that no encoder is needed."""
    folder.mkdir(parents=True, exist_ok=True)
    facts, entities = world(seed)
    rng = np.random.default_rng(seed)
    facts = [facts[position] for position in rng.permutation(len(facts))]
    parts = {"test": facts[:150], "valid": facts[150:350], "train": facts[350:]} if splits else {"triples": facts}
    for name, rows in parts.items():
        write_rows(folder / f"{name}.tsv", rows)
    described = [(id_, *fields[:3]) for id_, fields in entities.items()]
    write_rows(folder / "entities.tsv", [("id", "type", "label", "text"), *described])
    ids, groups = np.array(list(entities)), np.array([fields[3] for fields in entities.values()])
    for modality, width, rows in (("text", 12, slice(None)), ("image", 8, slice(None, None, 2))):
        vectors = rng.normal(size=(COUNTRIES, width))[groups] + rng.normal(size=(len(ids), width))
        np.savez(folder / f"{modality}_features.npz", ids=ids[rows], vectors=vectors[rows].astype(np.float32))
    return folder
