from argparse import ArgumentParser, Namespace

from mckgc.cli.parts.bulk import add_bulk_arguments, add_seed, report_written, shared_work


def add_arguments(parser: ArgumentParser) -> None:
    add_bulk_arguments(parser)
    parser.add_argument("--top", type=int, help="facts to list (default: all)")
    parser.add_argument("--max-probability", metavar="P", type=float, default=1.0, help="list none above this")
    add_seed(parser)


def run(arguments: Namespace) -> None:
    from mckgc.training.curation.audit import audit

    with shared_work(arguments) as (predictor, processes):
        facts = audit(
            predictor,
            arguments.out,
            top=arguments.top,
            max_probability=arguments.max_probability,
            seed=arguments.seed,
            progress=arguments.progress,
            processes=processes,
        )
    if processes.is_first:
        report_written(arguments, f"{facts:,} facts")
