from argparse import ArgumentParser, Namespace

from mckgc.cli.parts.bulk import add_bulk_arguments, add_seed, report_written, shared_work


def add_arguments(parser: ArgumentParser) -> None:
    add_bulk_arguments(parser)
    parser.add_argument("--top", type=int, default=10_000, help="pairs to list (default: %(default)s)")
    parser.add_argument("--min-probability", metavar="P", type=float, default=0.0, help="list none below this")
    add_seed(parser)


def run(arguments: Namespace) -> None:
    from mckgc.training.curation.duplicates import duplicates

    with shared_work(arguments) as (predictor, processes):
        pairs = duplicates(
            predictor,
            arguments.out,
            top=arguments.top,
            min_probability=arguments.min_probability,
            seed=arguments.seed,
            progress=arguments.progress,
            processes=processes,
        )
    if processes.is_first:
        report_written(arguments, f"{pairs:,} pairs")
