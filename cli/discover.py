from argparse import ArgumentParser, Namespace

from mckgc.cli.parts.bulk import add_bulk_arguments, report_written, shared_work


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

    with shared_work(arguments) as (predictor, processes):
        facts = discover(
            predictor,
            arguments.out,
            top=arguments.top,
            k=arguments.k,
            min_probability=arguments.min_probability,
            relations=arguments.relations,
            explain=arguments.explain,
            progress=arguments.progress,
            processes=processes,
        )
    if processes.is_first:
        report_written(arguments, f"{facts:,} facts")
