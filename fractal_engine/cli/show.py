"""`fractal show`."""

from typing import Annotated

import typer

from .shared import AsJson, StorePath, say


def show(
    path: StorePath,
    study: Annotated[
        str | None,
        typer.Argument(metavar="[STUDY]", help="Show all values and settings of this study."),
    ] = None,
    as_json: AsJson = False,
    superseded: Annotated[
        bool,
        typer.Option("--superseded", help="Show the earlier results of studies that have changed."),
    ] = False,
) -> None:
    """Print the results in a store.

    It works while a run is writing, and after one was interrupted.
    """
    from ..errors import InputError
    from ..store.reader import open_store
    from .tables import print_result, print_store

    whole = open_store(path)
    store = whole.superseded if superseded else whole
    if study is not None:
        try:
            result = store[study]
        except KeyError as error:
            raise InputError(error.args[0]) from None
        if not as_json:
            print_result(result)
            return
        store = store.only([study])
    print_store(store, as_json=as_json)
    if not (superseded or as_json) and (count := len(whole.superseded)):
        say(f"Earlier results of changed studies: {count:,}. --superseded shows them.")
