from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", type=Path, help="a folder of tables, databases or RDF, or one file")
    parser.add_argument("--force", action="store_true", help="replace the graph.toml that is there")


def run(arguments: Namespace) -> None:
    from mckgc.training.drafting.pipeline import init

    draft = init(arguments.data, force=arguments.force)
    print(draft.text)
    source = f"The first {draft.rows:,} rows of each file give" if draft.rows else "This gives"
    print(f"{source}:\n\n{draft.preview.render_contents()}\n")
    for reason in draft.passed_over:
        print(f"Warning: passed over: {reason}")
    if not draft.preview.triples:
        print("No column was found to link one entity to another. Add facts to a table.")
    print(f"Wrote {draft.path}. Edit what is wrong, then run `mckgc check {draft.path.parent}`.")
