from argparse import ArgumentParser, Namespace

from mckgc.cli.parts.bulk import add_bulk_arguments, load_predictor, report_written


def add_arguments(parser: ArgumentParser) -> None:
    add_bulk_arguments(parser)


def run(arguments: Namespace) -> None:
    from mckgc.training.bulk.export import export_embeddings

    entities = export_embeddings(load_predictor(arguments), arguments.out, progress=arguments.progress)
    report_written(arguments, f"{entities:,} embeddings")
