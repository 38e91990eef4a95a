from argparse import ArgumentParser, Namespace

from mckgc.cli.parts.arguments import add_bundle, add_data, add_device, add_json, add_no_rerank


def add_arguments(parser: ArgumentParser) -> None:
    add_bundle(parser)
    add_data(parser)
    add_no_rerank(parser)
    add_device(parser)
    add_json(parser)


def run(arguments: Namespace) -> None:
    from mckgc.cli.parts.printing import render_evaluation
    from mckgc.training import evaluate

    evaluation = evaluate(arguments.bundle, arguments.data, rerank=arguments.rerank, device=arguments.device)
    print(evaluation.model_dump_json(indent=2) if arguments.json else render_evaluation(evaluation))
