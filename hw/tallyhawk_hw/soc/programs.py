"""The bundled programs, and the user's own."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from tallyhawk.errors import TallyhawkError
from tallyhawk.files import StrPath, read_limited
from tallyhawk_hw.soc.layout import PROCESS_BASE
from tallyhawk_hw.soc.toolchain import MAX_FILE_BYTES, Executable, compile_c, read_elf, sources_in

GROUPS = {"ordinary": 0, "stand-ins": 1}
"""The folders of bundled programs, with their label. Stand-ins only compute in their own memory."""


@dataclass(frozen=True)
class Program:
    name: str
    label: int | None
    content: bytes = field(repr=False)
    is_source: bool = True
    """Whether `content` is C, or else an ELF file."""
    path: Path | None = None
    """Of a user's own program."""

    @property
    def summary(self) -> str:
        """The comment on the first line of a bundled program."""
        return self.content.decode().partition("\n")[0].strip("/* ")

    @cached_property
    def executable(self) -> Executable:
        try:
            elf = self.content
            if self.is_source:
                sources = sources_in("programs/runtime") | {"main.c": self.content}
                elf = compile_c(sources, ["main.c", "program.c"], PROCESS_BASE)
            return read_elf(elf, PROCESS_BASE)
        except TallyhawkError as error:
            raise TallyhawkError(f"{self.path or self.name}: {error}") from error

    def seed(self, seed: int, run: int = 0) -> int:
        """What it is started with. Each run of each program has its own."""
        return zlib.crc32(f"{seed} {run} {self.name}".encode(errors="replace"))


def bundled_programs(groups: Iterable[str] = GROUPS) -> list[Program]:
    return [
        Program(Path(name).stem, GROUPS[group], source)
        for group in groups
        for name, source in sources_in(f"programs/{group}").items()
    ]


def _own_program(path: Path, label: int | None) -> Program:
    if not path.exists():
        raise TallyhawkError(
            f"{path}: no bundled program has that name (see `tallyhawk soc list`), and no file"
        )
    content = read_limited(path, MAX_FILE_BYTES, "a program")
    return Program(path.stem, label, content, path.suffix.lower() == ".c", path)


def find_programs(names: Iterable[StrPath | Program], label: int | None = None) -> list[Program]:
    """Each name is that of a bundled program or group, or the path of an ELF or C file, which gets `label`."""
    known = {program.name: [program] for program in bundled_programs()}
    known |= {group: bundled_programs([group]) for group in GROUPS}
    programs = []
    for name in names:
        if isinstance(name, Program):
            programs.append(name)
        else:
            programs += known.get(str(name).casefold()) or [_own_program(Path(name), label)]
    if not programs:
        raise TallyhawkError("name at least one program")
    return programs
