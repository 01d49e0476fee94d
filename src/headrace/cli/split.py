"""`headrace split`."""

from pathlib import Path

import click

from headrace.cli.wording import counted


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The folder to write to.")
@click.option("--delimiter", help="What separates the fields. By default, what follows the first record's type.")
@click.option("--parent", metavar="TYPE", help="The record type that starts a parent.")
@click.option("--key-field", type=click.IntRange(2), metavar="N", help="The parent's field that holds its key.")
@click.option("--encoding", help="Of a file that is not UTF-8, such as cp1252, or cp037 for EBCDIC.")
def split(
    file: Path, out: Path, delimiter: str | None, parent: str | None, key_field: int | None, encoding: str | None
) -> None:
    """Split a file of mixed record types into one CSV file for each type.

    Field 1 of a record is its type. Each row starts with the key of the last parent above it.

    \b
    Example:
      headrace split accounts.txt --delimiter '*' --parent 01 --key-field 2 --out by_type
    """
    if (parent is None) != (key_field is None):
        raise click.UsageError("--parent and --key-field go together. Give both.")
    from headrace.sources.files.formats.multirecord.split import REJECTS, split_file
    from headrace.sources.files.options import FileOptions

    options = FileOptions(encoding=encoding, delimiter=delimiter, record=parent, parent=parent, key_field=key_field)
    result = split_file(file, options, out)
    for _, output in sorted(result.outputs.items()):
        click.echo(f"{out / output.path.name}: {counted(output.records, 'record')}")
    for reason, (count, line) in result.set_aside.items():
        click.echo(f"{out / REJECTS}: {counted(count, 'record')} set aside, from line {line} on: {reason}.", err=True)
