"""What the commands that write one file from a bundle share."""

import atexit
import gc
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from mckgc.cli.parts.arguments import add_bundle, add_device, add_quiet

if TYPE_CHECKING:
    from mckgc.model import Predictor
    from mckgc.training.processes import Processes


def add_bulk_arguments(parser: ArgumentParser) -> None:
    add_bundle(parser)
    parser.add_argument(
        "--out",
        metavar="FILE",
        type=Path,
        required=True,
        help="a .jsonl, .parquet or .csv file, or - for JSON Lines on standard output",
    )
    add_device(parser)
    add_quiet(parser)


def add_seed(parser: ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=0, help="the same seed gives the same list (default: %(default)s)")


def load_predictor(arguments: Namespace, *inputs: Path) -> Predictor:
    from mckgc.training.bulk.output import check_destination

    check_destination(arguments.out, arguments.bundle, *inputs)
    return _load(arguments)


def _load(arguments: Namespace) -> Predictor:
    from mckgc.model import Predictor

    predictor = Predictor.load(arguments.bundle, device=arguments.device)
    # Answers are many small dicts, and each full collection that they set off would walk all of torch.
    gc.freeze()
    # Triton, which torch's optimisers import, prints pages of leaks if its objects are never collected.
    atexit.register(gc.unfreeze)
    return predictor


@contextmanager
def joined_processes(arguments: Namespace) -> Iterator[Processes]:
    """Leaves each process's own device in the arguments."""
    from mckgc.model.system.hardware import choose_device
    from mckgc.training.processes import join_processes

    with join_processes(choose_device(arguments.device)) as processes:
        arguments.device = str(processes.device)
        yield processes


@contextmanager
def shared_work(arguments: Namespace) -> Iterator[tuple[Predictor, Processes]]:
    """The bundle in each of torchrun's processes, of which only the first checks the output and shows progress."""
    from mckgc.training.bulk.output import check_destination

    with joined_processes(arguments) as processes:
        processes.on_first(lambda: check_destination(arguments.out, arguments.bundle))
        arguments.progress &= processes.is_first
        yield _load(arguments), processes


def report_written(arguments: Namespace, what: str) -> None:
    print(f"Wrote {what} to {'standard output' if arguments.out == Path('-') else arguments.out}.", file=sys.stderr)
