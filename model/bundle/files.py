"""A trained model as an immutable folder of safetensors, Parquet and JSON."""

import json
import shutil
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
import torch
from pydantic import BaseModel

from mckgc.model.bundle.contents import INDUCTIVE, TrainedModel
from mckgc.model.bundle.manifest import MANIFEST, REPORT, SUMMARY, Manifest, checksum, destination, read_manifest
from mckgc.model.bundle.migrations import RENAMED_ARRAYS, UNNAMED_COLUMNS
from mckgc.model.encoders.attribute_values import ATTRIBUTES
from mckgc.model.encoders.modality import ColumnEncoder, Modality, ModalityName
from mckgc.model.encoders.reference import EncoderRef
from mckgc.model.errors import BundleError
from mckgc.model.evidence.arrays import Mined, RelationProfile, UnitCodes
from mckgc.model.evidence.comparisons import Comparisons, no_comparisons
from mckgc.model.evidence.features.gather import COLUMNS
from mckgc.model.evidence.rules import Rules
from mckgc.model.evidence.text_match import TextMatchers, no_text_matchers
from mckgc.model.evidence.type_fit import TypeLifts, no_type_lifts
from mckgc.model.evidence.words import Lexicon, WordSets
from mckgc.model.network.mckgc import Architecture, Network
from mckgc.model.schema.responses import DEFAULT_MISSING_SHARE
from mckgc.model.scoring.calibration import RelationCalibrations
from mckgc.model.scoring.classifier import INPUTS
from mckgc.model.scoring.stage import read_stage
from mckgc.model.system.cached_arrays import cached_arrays, cached_entry
from mckgc.model.system.mapped_tables import FEWEST_MAPPED, packed, unpacked
from mckgc.model.system.replacing import replacing
from mckgc.model.system.storage import Arrays, flatten, map_arrays, pick, save_arrays

_FILES = (
    "model.json",
    "entities.parquet",
    "relations.parquet",
    "network.safetensors",
    "entities.safetensors",
    "graph.safetensors",
    "ranking.safetensors",
    SUMMARY,
)
# Stored only where there are any.
_DECIDED = ("confirmed", "distinct")


class _Description(BaseModel):
    architecture: Architecture
    encoders: dict[ModalityName, EncoderRef | None]
    column_encoders: dict[ModalityName, ColumnEncoder] = {}
    features: tuple[str, ...]
    """The names of the re-ranker's inputs."""
    inputs: tuple[str, ...] = ()
    """The names of the classifiers' inputs."""
    missing_share: float = DEFAULT_MISSING_SHARE
    twins_first: bool = False
    calibrated_by_kind: bool = False


class Bundle(NamedTuple):
    model: TrainedModel
    version: str
    summary: dict[str, Any]


def _write_model(folder: Path, model: TrainedModel) -> None:
    encoders = {name: modality.encoder for name, modality in model.modalities.items()}
    description = _Description(
        architecture=model.network.architecture,
        encoders=encoders,
        column_encoders={name: it.column_encoder for name, it in model.modalities.items() if it.column_encoder},
        features=COLUMNS,
        inputs=INPUTS,
        missing_share=model.missing_share,
        twins_first=model.twins_first,
        calibrated_by_kind=model.calibrated_by_kind,
    )
    (folder / "model.json").write_text(description.model_dump_json(indent=2), "utf-8")
    for name, table in (("entities", model.entities), ("relations", model.relations)):
        with (folder / f"{name}.parquet").open("wb") as file:
            table.rechunk().write_parquet(file)
    weights = {name: tensor.cpu().numpy() for name, tensor in model.network.state_dict().items()}
    save_arrays(folder / "network.safetensors", weights)
    rows: Arrays = {"structure": model.structure, "squared_gradients": model.squared_gradients}
    for name, modality in model.modalities.items():
        rows |= {f"{name}.vectors": modality.vectors, f"{name}.present": modality.present}
    save_arrays(folder / "entities.safetensors", rows)
    mined = model.mined
    graph = {"triples": model.triples, "removed": model.removed, "links": mined.links}
    graph |= {name: rows for name in _DECIDED if len(rows := getattr(model, name))}
    graph |= flatten(**{name: part for name, part in vars(mined).items() if name != "links"})
    save_arrays(folder / "graph.safetensors", graph)
    save_arrays(folder / "ranking.safetensors", model.ranking_arrays())


def write_bundle(out: Path, model: TrainedModel, summary_json: str, report_html: str) -> str:
    """Returns the model's version. A failure leaves whatever was at `out` as it was."""
    try:
        with destination(out), replacing(out) as folder:
            folder.mkdir()
            _write_model(folder, model)
            (folder / SUMMARY).write_text(summary_json, "utf-8")
            (folder / REPORT).write_text(report_html, "utf-8")
            manifest = Manifest(checksums={name: checksum(folder / name) for name in _FILES})
            (folder / MANIFEST).write_text(manifest.model_dump_json(indent=2), "utf-8")
    except (OSError, pl.exceptions.ComputeError) as error:
        raise BundleError(f"cannot write the bundle {out}: {error}") from None
    return manifest.version


def _read_entities(path: Path, count: int, version: str | None) -> pl.DataFrame:
    with path.open("rb") as file:
        table = pl.scan_parquet(file)
        if "attributes" not in (columns := table.collect_schema().names()):
            columns.insert(columns.index("thumbnail"), "attributes")
            table = table.with_columns(attributes=pl.lit([], ATTRIBUTES)).select(columns)
        if count < FEWEST_MAPPED:
            return table.collect()
        arrays = cached_arrays("entities", version, lambda: {"table": packed(table.collect_batches())})
    return unpacked(arrays["table"])


def _read_model(folder: Path, format_version: int, version: str | None = None) -> TrainedModel:
    stored = json.loads((folder / "model.json").read_bytes())
    description = _Description.model_validate({"features": UNNAMED_COLUMNS.get(format_version)} | stored)
    if unknown := sorted({*description.features, *description.inputs} - {*COLUMNS, *INPUTS}):
        raise BundleError(f"the bundle relies on the feature {unknown[0]}, which this release lacks. Upgrade mckgc.")
    # While transformers loads an encoder on another thread, it changes the default type of the whole process.
    network = Network(description.architecture).float().eval().requires_grad_(False)
    weights = map_arrays(folder / "network.safetensors")
    network.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
    rows, graph, ranking = (map_arrays(folder / f"{name}.safetensors") for name in ("entities", "graph", "ranking"))
    graph = {RENAMED_ARRAYS.get(name, name): array for name, array in graph.items()}
    graph = flatten(comparisons=no_comparisons(), type_lifts=no_type_lifts(), text_matchers=no_text_matchers()) | graph
    names, has_inductive = (description.features, description.inputs), any(it.startswith(INDUCTIVE) for it in ranking)
    return TrainedModel(
        entities=_read_entities(folder / "entities.parquet", len(rows["structure"]), version),
        relations=pl.read_parquet((folder / "relations.parquet").read_bytes()),
        triples=graph["triples"],
        removed=graph["removed"],
        modalities={
            name: Modality(
                rows[f"{name}.vectors"], rows[f"{name}.present"], encoder, description.column_encoders.get(name)
            )
            for name, encoder in description.encoders.items()
        },
        network=network,
        structure=rows["structure"],
        squared_gradients=rows["squared_gradients"],
        mined=Mined(
            graph["links"],
            pick(Lexicon, "lexicon", graph),
            pick(WordSets, "words", graph),
            pick(Rules, "rules", graph),
            pick(RelationProfile, "profile", graph),
            pick(UnitCodes, "propagated", graph),
            pick(UnitCodes, "kernel_ridge", graph),
            pick(Comparisons, "comparisons", graph),
            pick(TypeLifts, "type_lifts", graph),
            pick(TextMatchers, "text_matchers", graph),
        ),
        stage=read_stage(ranking, "", *names),
        inductive=read_stage(ranking, INDUCTIVE, *names) if has_inductive else None,
        relation_calibrations=pick(RelationCalibrations, "calibration", ranking),
        missing_share=description.missing_share,
        twins_first=description.twins_first,
        calibrated_by_kind=description.calibrated_by_kind,
        **{name: graph[name] for name in _DECIDED if name in graph},
    )


def read_bundle(path: str | Path) -> Bundle:
    """The arrays are mapped from a copy in the cache folder, or else held in memory.

    Mapped from the bundle itself, they would change when a file is copied over, and vanish when another machine
    replaces the bundle on shared storage.
    """
    folder = Path(path)
    manifest = read_manifest(folder)

    def check(files: Path) -> None:
        for name in _FILES:
            if checksum(files / name) != manifest.checksums.get(name):
                raise BundleError(f"{folder / name} is damaged, or belongs to another bundle: its checksum differs")

    def copy(into: Path) -> None:
        for name in _FILES:
            shutil.copyfile(folder / name, into / name)
        check(into)

    try:
        check(folder)
        version, format_version = manifest.version, manifest.format_version
        model = cached_entry(f"{version}-bundle", copy, lambda own: _read_model(own, format_version, version))
        if model is None:
            model = deepcopy(_read_model(folder, format_version))
            check(folder)
        bundle = Bundle(model, version, json.loads((folder / SUMMARY).read_bytes()))
    except OSError as error:
        raise BundleError(f"cannot read {error.filename or folder}: {error.strerror}") from None
    if read_manifest(folder) != manifest:
        raise BundleError(f"{folder} was replaced while it was being read; try again")
    return bundle
