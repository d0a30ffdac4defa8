"""Everything in a store but its arrays. It is kept as JSON, in the dataset `/index`."""

import json
from collections.abc import Mapping
from typing import Any, Self

import attrs


def _plain(value: Any) -> Any:
    """Only a long double is neither JSON already nor one of the classes below."""
    return attrs.asdict(value, recurse=False) if attrs.has(type(value)) else float(value)


@attrs.frozen
class Run:
    """One call of `fractal run` or `fe.run`.

    Attributes:
        started: When, in ISO 8601. It also identifies the run.
        seed: The scenario's seed.
        file: The scenario's file, or the script that built it. Empty if there was neither.
        sources: The text of that file and of the sibling modules that it imported, by file name.
        arguments: The `--set` values.
        versions: Of Python and of the packages in use.
    """

    started: str
    seed: int
    file: str = ""
    sources: Mapping[str, str] = attrs.Factory(dict)
    arguments: Mapping[str, Any] = attrs.Factory(dict)
    versions: Mapping[str, str] = attrs.Factory(dict)


@attrs.frozen
class Entry:
    """One result.

    Attributes:
        key: The digest of the study's name, seed, settings and code.
        run: The `started` of the run that computed it.
        names: The result's names, in order. Those not in `scalars` are datasets.
        settings: An array stands as {"array": [...]}, or as {"dataset": a name under /settings}.
    """

    key: str
    name: str
    run: str
    names: list[str]
    scalars: dict[str, Any]
    headline: list[str]
    axes: dict[str, list[str]]
    settings: dict[str, Any]


@attrs.define
class Catalogue:
    """The contents of a store, or what a shard adds to them.

    Attributes:
        plan: For each study's name, the key of its present version.
        entries: Every result ever stored, by key, oldest first. None is ever dropped.
        errors: By key, why a study failed.
    """

    runs: dict[str, Run] = attrs.Factory(dict)
    plan: dict[str, str] = attrs.Factory(dict)
    entries: dict[str, Entry] = attrs.Factory(dict)
    errors: dict[str, str] = attrs.Factory(dict)

    def absorb(self, later: "Catalogue") -> None:
        """Adds what happened since. Absorbing the latest shards a second time changes nothing."""
        if later.runs:
            # A new run forgets what others left unfinished, and keeps what they finished.
            self.plan = {
                name: key
                for name, key in self.plan.items()
                if key in self.entries and name not in later.plan
            }
            self.errors = {}
        self.runs |= later.runs
        self.plan |= later.plan
        self.entries |= later.entries
        self.errors |= later.errors

    def is_current(self, entry: Entry) -> bool:
        """False once the study of that name has changed."""
        return self.plan.get(entry.name) == entry.key

    def to_json(self) -> bytes:
        return json.dumps(self, default=_plain).encode()

    @classmethod
    def from_json(cls, text: bytes) -> Self:
        fields = json.loads(text)
        return cls(
            {started: Run(**run) for started, run in fields["runs"].items()},
            fields["plan"],
            {key: Entry(**entry) for key, entry in fields["entries"].items()},
            fields["errors"],
        )
