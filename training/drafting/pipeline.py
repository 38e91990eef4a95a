"""From a folder of data to a drafted `graph.toml`, and what it would give."""

from dataclasses import dataclass
from pathlib import Path

from mckgc.model.errors import DataError
from mckgc.training.checks import CheckReport, check_graph
from mckgc.training.drafting.languages import MULTILINGUAL_ENCODER, needs_multilingual
from mckgc.training.drafting.rdf import draft_rdf, is_rdf
from mckgc.training.drafting.samples import SAMPLE_ROWS, data_files, read_samples
from mckgc.training.drafting.tables import draft_tables
from mckgc.training.drafting.writing import write_draft
from mckgc.training.reading.files import MAPPING_FILE, RDF, naming_failures, parts_of
from mckgc.training.reading.mapped.mapping import load_mapping
from mckgc.training.reading.mapped.rows import FORMATS
from mckgc.training.reading.sources import read_described

_PREVIEWED_WHOLE = 5_000_000
"""Files of up to so many bytes in all are read to their end for the preview."""


@dataclass(frozen=True)
class Draft:
    path: Path
    text: str
    preview: CheckReport
    rows: int | None
    """How many rows of each table the preview is from, unless it is from all."""
    passed_over: list[str]
    """Why each file or table that the draft lacks was left out."""


def init(data: str | Path, *, force: bool = False) -> Draft:
    """Writes `graph.toml` into the folder `data`, or beside the file `data`. `force` replaces one that is there."""
    data = Path(data).expanduser()
    if not data.exists():
        raise DataError(f"{data} does not exist.")
    folder = data if data.is_dir() else data.parent
    path = folder / MAPPING_FILE
    if path.exists() and not force:
        raise DataError(f"{path} is already there. Edit it, or draft it anew with --force.")
    passed_over: list[str] = []
    with naming_failures(data):
        files = list(data_files(data)) if data.is_dir() else [data]
        rdf_files = [file for file in files if is_rdf(file)]
        samples = read_samples(folder, [file for file in files if file not in rdf_files], passed_over)
    sections = draft_tables(samples, passed_over)
    rdf, literals = draft_rdf(folder, rdf_files) if rdf_files else (None, [])
    if not (sections or rdf):
        raise DataError(f"{data} has nothing to draft a graph from. {' '.join(passed_over) or _why_nothing(folder)}")

    text = write_draft(sections, rdf, literals, passed_over, None)
    path.write_text(text, "utf-8")
    sizes = (part.stat().st_size for file in files for part in (parts_of(file) if file.is_dir() else [file]))
    rows = SAMPLE_ROWS if sum(sizes) > _PREVIEWED_WHOLE else None
    try:
        graph = read_described(folder, load_mapping(path), rows)
    except DataError as error:
        raise DataError(f"{path} is written, but it or the data needs an edit. {error}") from error
    if needs_multilingual(graph.entities):
        path.write_text(text := write_draft(sections, rdf, literals, passed_over, MULTILINGUAL_ENCODER), "utf-8")
    return Draft(path, text, check_graph(graph), rows, passed_over)


def _why_nothing(folder: Path) -> str:
    if (folder / "train2id.txt").exists():
        return f"It is in OpenKE's layout, which needs no {MAPPING_FILE}."
    return f"A data file ends in one of {', '.join((*FORMATS, *RDF))}."
