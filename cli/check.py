from argparse import ArgumentParser, Namespace

from mckgc.cli.parts.arguments import add_data, add_json


def add_arguments(parser: ArgumentParser) -> None:
    add_data(parser)
    add_json(parser)


def run(arguments: Namespace) -> None:
    from mckgc.training.checks import check_graph
    from mckgc.training.reading import read_graph

    report = check_graph(read_graph(arguments.data))
    print(report.model_dump_json(indent=2) if arguments.json else report.render())
