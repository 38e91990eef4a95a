"""The arguments that several commands share."""

from argparse import ArgumentParser, _ActionsContainer
from pathlib import Path


def add_data(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", type=Path, help="a graph folder, or one file of it")


def add_bundle(parser: ArgumentParser) -> None:
    parser.add_argument("bundle", metavar="BUNDLE", type=Path, help="a folder written by `mckgc train`")


def add_device(parser: ArgumentParser) -> None:
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N (default: auto)")


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def add_quiet(parser: ArgumentParser) -> None:
    parser.add_argument("--quiet", dest="progress", action="store_false", help="show no progress")


def add_no_rerank(parser: _ActionsContainer) -> None:
    parser.add_argument("--no-rerank", dest="rerank", action="store_false", help="rank by the embedding score alone")


def add_decisions(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--decisions",
        metavar="FILE",
        type=Path,
        action="extend",
        nargs="+",
        help="files of discover, audit or duplicates with the decision column filled in, or a bundle with decisions",
    )
