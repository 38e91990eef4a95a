from argparse import ArgumentParser, Namespace

from mckgc.cli.parts.bulk import add_bulk_arguments, load_predictor, report_written


def add_arguments(parser: ArgumentParser) -> None:
    add_bulk_arguments(parser)
    parser.add_argument("--top", type=int, default=10_000, help="facts to list (default: %(default)s)")
    parser.add_argument(
        "-k", "--k", type=int, default=10, help="answers to take from each query (default: %(default)s)"
    )
    parser.add_argument("--min-probability", metavar="P", type=float, default=0.0, help="list none below this")
    parser.add_argument(
        "--relation", dest="relations", metavar="ID", action="append", help="only this relation; may be repeated"
    )
    parser.add_argument("--explain", action="store_true", help="add each fact's evidence, and the tails known now")


def run(arguments: Namespace) -> None:
    from mckgc.training.bulk.discover import discover

    facts = discover(
        load_predictor(arguments),
        arguments.out,
        top=arguments.top,
        k=arguments.k,
        min_probability=arguments.min_probability,
        relations=arguments.relations,
        explain=arguments.explain,
        progress=arguments.progress,
    )
    report_written(arguments, f"{facts:,} facts")
