"""Where a report's files go. None replaces a store, and none is ever half written."""

import contextlib
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..analysis import Figure, Table
from ..errors import InputError
from ..store.layout import SIGNATURE
from ..store.shards import parts_folder

PICTURES = ("png", "svg", "pdf")
FORMATS = (*PICTURES, "csv")
MARK = '<meta name="generator" content="fractal-engine">'
STEM_LETTERS = 50


def _head(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(1024)


@contextlib.contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None


def _refuse_store(path: Path) -> None:
    # A store's first run has written nothing but its parts.
    if _head(path).startswith(SIGNATURE) or parts_folder(path).exists():
        raise InputError(f"{path} is a store, which a report must not replace: choose another name")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a file: choose another name")


def check_page(path: str | os.PathLike[str], *, chosen: bool = True) -> Path:
    """The page's full path. A name that the user has not `chosen` replaces only our own page."""
    given = Path(path).expanduser()
    with _explained(given):
        target = given.resolve()
        _refuse_store(target)
        if given.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"a report is a web page, so its name must end in .html, not {given}")
        if not chosen and _head(target) and MARK.encode() not in _head(target):
            raise InputError(f"{given} exists and is not a report: name the page with -o")
    return target


def check_formats(formats: Iterable[str], known: tuple[str, ...] = FORMATS) -> list[str]:
    """The formats in lower case, each once."""
    named = [formats] if isinstance(formats, str) else formats
    wanted = list(dict.fromkeys(format.lower() for format in named))
    if unknown := [format for format in wanted if format not in known]:
        raise InputError(f"a format must be one of {', '.join(known)}, not {unknown[0]!r:.80}")
    return wanted


def write(path: Path, content: bytes) -> Path:
    """Writes under a temporary name beside `path`, which then takes its place."""
    with _explained(path):
        target = path.expanduser().resolve()
        _refuse_store(target)
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".fractal-{uuid.uuid4().hex}.tmp")
        try:
            draft.write_bytes(content)
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    return path


def file_stems(exhibits: Iterable[Figure | Table]) -> list[str]:
    """A different file name for each, from the letters and digits of its title."""
    stems = []
    counts: dict[str, int] = {}
    for exhibit in exhibits:
        stem = (
            "-".join(re.findall(r"[^\W_]+", exhibit.title.casefold()))[:STEM_LETTERS] or "untitled"
        )
        counts[stem] = counts.get(stem, 0) + 1
        stems.append(stem if counts[stem] == 1 else f"{stem}_{counts[stem]}")
    return stems
