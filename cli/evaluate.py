from argparse import ArgumentParser, Namespace

from mckgc.cli.parts.arguments import add_bundle, add_data, add_device, add_json, add_no_rerank
from mckgc.cli.parts.bulk import joined_processes


def add_arguments(parser: ArgumentParser) -> None:
    add_bundle(parser)
    add_data(parser)
    add_no_rerank(parser)
    add_device(parser)
    parser.add_argument(
        "--index",
        choices=["auto", "exact", "approximate"],
        default="auto",
        help="auto is the index that serves: approximate on a large graph, where exact takes much longer",
    )
    add_json(parser)


def run(arguments: Namespace) -> None:
    from mckgc.cli.parts.printing import render_evaluation
    from mckgc.training import evaluate

    with joined_processes(arguments) as processes:
        options = {"rerank": arguments.rerank, "device": arguments.device, "index": arguments.index}
        evaluation = evaluate(arguments.bundle, arguments.data, processes=processes, **options)
    if processes.is_first:
        print(evaluation.model_dump_json(indent=2) if arguments.json else render_evaluation(evaluation))
