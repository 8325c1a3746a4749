"""The files to import, and what their paths say about them."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tallyhawk.errors import TallyhawkError
from tallyhawk.files import StrPath
from tallyhawk.traces.layout import Layout, fold

_COMPRESSED = ".gz", ".bz2", ".xz", ".zst"
_SUFFIXES = ".txt", ".csv", ".tsv", ".json", ".jsonl", ".log", ".out", ".perf", ".stat"


@dataclass(frozen=True)
class Input:
    path: Path
    run: str
    program: str
    label: int | None
    named: bool
    """Whether the user named this very file, and not a folder that holds it."""


def find_inputs(paths: Sequence[StrPath], layout: Layout, skip: StrPath | None = None) -> list[Input]:
    """The files, each once. `malware/worm/2.txt` is a run of the program `malware/worm`, labelled malware.

    A label's folder is looked for no higher than the folder that was named, or two above a file that was.
    """
    found: dict[Path, tuple[Path, int, bool]] = {}
    skipped = Path(skip).resolve() if skip else None
    for path in map(Path, paths):
        if not path.is_dir():
            found.setdefault(path.resolve(), (path, 2, True))
        elif files := [file for file in _walk(path) if file.resolve() != skipped]:
            for file in files:
                found.setdefault(file.resolve(), (file, len(file.relative_to(path).parts), False))
        else:
            raise TallyhawkError(f"{path}: the folder holds no files")
    if not found:
        raise TallyhawkError("name at least one file to import")

    # Folders named 0 or 1 more often number runs than label them.
    words = {w: label for w, label in layout.label_words.items() if w not in ("0", "1", "true", "false")}
    words |= {fold(word): layout.label_words[fold(word)] for word in (*layout.benign, *layout.malware)}
    places = [Path(os.path.normpath(path.absolute())) for path, _, _ in found.values()]
    root = Path(os.path.commonpath([place.parent for place in places]))
    inputs = []
    for place, (path, height, named) in zip(places, found.values(), strict=True):
        run = program = _without_suffix(place.relative_to(root))
        label = None
        for level, folder in enumerate(place.parents[:height]):
            if (label := words.get(fold(folder.name))) is not None:
                # From these two names alone, so that a program is the same whatever is imported beside it.
                own = place.parents[level - 1].name if level else _without_suffix(Path(place.name))
                program = f"{folder.name}/{own}"
                break
        inputs.append(Input(path, _printable(run), _printable(program), label, named))
    return inputs


def _walk(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.rglob("*")):
        if path.is_file() and not any(part.startswith(".") for part in path.relative_to(folder).parts):
            yield path


def _without_suffix(path: Path) -> str:
    for suffixes in _COMPRESSED, _SUFFIXES:
        path = path.with_suffix("") if path.suffix.lower() in suffixes else path
    return path.as_posix()


def _printable(name: str) -> str:
    return os.fsencode(name).decode(errors="backslashreplace")
