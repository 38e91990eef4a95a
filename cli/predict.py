import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from mckgc.cli.parts.arguments import add_no_rerank
from mckgc.cli.parts.bulk import add_bulk_arguments, load_predictor, report_written


def add_arguments(parser: ArgumentParser) -> None:
    add_bulk_arguments(parser)
    parser.add_argument(
        "queries",
        metavar="QUERIES",
        type=Path,
        help="a .jsonl, .csv, .tsv or .parquet file; each row gives two of head, relation and tail",
    )
    options = parser.add_argument_group("options for the queries that do not set their own")
    options.add_argument("-k", "--k", type=int, default=10, help="predictions for each query (default: %(default)s)")
    options.add_argument("--no-exclude-known", dest="exclude_known", action="store_false", help="list known facts too")
    add_no_rerank(options)
    options.add_argument("--explain", action="store_true", help="add each prediction's evidence")
    options.add_argument(
        "--assume-missing", action="store_true", help="the graph is known to lack an answer to each query"
    )
    options.add_argument(
        "--min-probability", type=float, default=0.0, metavar="P", help="leave out predictions below this"
    )


def run(arguments: Namespace) -> None:
    from mckgc.training.bulk.predict import predict_file

    outcome = predict_file(
        load_predictor(arguments, arguments.queries),
        arguments.queries,
        arguments.out,
        progress=arguments.progress,
        k=arguments.k,
        exclude_known=arguments.exclude_known,
        rerank=arguments.rerank,
        explain=arguments.explain,
        assume_missing=arguments.assume_missing,
        min_probability=arguments.min_probability,
    )
    for note in outcome.notes:
        print(f"Note: {note}", file=sys.stderr)
    report_written(arguments, f"the answers to {outcome.queries - outcome.failed:,} queries")
    if outcome.failed:
        print(f"{outcome.failed:,} more have an error row instead. The first: {outcome.first_error}", file=sys.stderr)
