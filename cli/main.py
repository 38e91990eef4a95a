"""The `mckgc` command: picks the subcommand, and turns failures into messages."""

import os
import signal
import sys
from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from io import TextIOWrapper

from mckgc.model.errors import MckgcError
from mckgc.model.system.cores import limit_threads
from mckgc.model.system.version import VERSION

# Each is a module here with `add_arguments(parser)` and `run(arguments)`. Only the chosen one is imported,
# and it imports torch inside `run`, so that help and mistakes in the flags are answered at once.
COMMANDS = {
    "demo": "Train on the bundled graph, once, and serve it.",
    "init": "Draft a graph.toml, which says how tables, databases or exports become a graph.",
    "check": "Say what was read from a graph's files, and what is wrong with it.",
    "train": "Train on a graph and write a bundle.",
    "evaluate": "Measure filtered MRR and Hits@k on a graph's test facts.",
    "serve": "Serve a bundle over HTTP.",
    "predict": "Answer a file of queries.",
    "discover": "List the likeliest missing facts of the whole graph.",
    "audit": "List the graph's own facts, most doubtful first.",
    "duplicates": "List the pairs of entities that are probably one.",
    "update": "Add or remove facts and entities, without training from scratch.",
    "export": "Write every entity's id and fused embedding.",
}


class Terminated(KeyboardInterrupt):
    """SIGTERM, which unwinds a command as Ctrl-C does."""


@contextmanager
def _ending_on_sigterm() -> Iterator[None]:
    """Without a handler, process 1 of a container ignores the signal, and any other leaves its partial files."""

    def terminate(*_: object) -> None:
        raise Terminated

    previous = signal.signal(signal.SIGTERM, terminate)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def build_parser(chosen: str | None) -> ArgumentParser:
    parser = ArgumentParser(
        prog="mckgc",
        description="Link prediction: train on a knowledge graph, then serve its missing facts.",
        epilog="Start with `mckgc demo`. `mckgc COMMAND --help` lists a command's flags.",
    )
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name == chosen:
            module = import_module(f"mckgc.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, TextIOWrapper):
        # An id may have characters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    limit_threads()
    try:
        with _ending_on_sigterm():
            _run(sys.argv[1:] if argv is None else argv)
        sys.stdout.flush()
    except MckgcError as error:
        return _fail(f"error: {error}", 1)
    except KeyboardInterrupt as interrupt:
        number = signal.SIGTERM if isinstance(interrupt, Terminated) else signal.SIGINT
        return _fail("; ".join(["interrupted", *getattr(interrupt, "__notes__", [])]), 128 + number)
    except BrokenPipeError:
        _drop_unwritten_output()
        return _fail("the output was closed before all of it was written", 141)
    except OSError as error:
        _drop_unwritten_output()
        return _fail(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}", 1)
    except MemoryError:
        return _fail("error: out of memory", 1)
    return 0


def _run(argv: Sequence[str]) -> None:
    parser = build_parser(argv[0] if argv else None)
    arguments = parser.parse_args(argv)
    if arguments.version:
        print(f"mckgc {VERSION}")
    elif arguments.command is None:
        parser.exit(2, parser.format_help())
    else:
        arguments.run(arguments)


def _fail(message: str, status: int) -> int:
    print(f"mckgc: {message}", file=sys.stderr)
    return status


def _drop_unwritten_output() -> None:
    """Python flushes standard output again as it exits, and would print that failure too."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
