"""Adds runs to a table on disk. What is there stays, cell for cell."""

import os
from dataclasses import replace
from pathlib import Path

import polars as pl

from tallyhawk.errors import TallyhawkError
from tallyhawk.files import StrPath, locked, replacing
from tallyhawk.traces.cells import PARQUET
from tallyhawk.traces.combine import check_alike, fresh_names
from tallyhawk.traces.layout import COVERAGE, STANDARD, read_header
from tallyhawk.traces.reader import read_traces
from tallyhawk.traces.table import Traces
from tallyhawk.traces.text import text_blocks
from tallyhawk.traces.writer import check_writable, separator_of, table_frames, write_frames, write_traces


def existing_table(path: StrPath) -> Traces | None:
    """The table that `append_traces` would add to, if there is one. It raises where none can be added to."""
    check_writable(path)
    folder = next(folder for folder in Path(path).resolve().parents if folder.exists())
    if not os.access(folder, os.W_OK):
        raise TallyhawkError(f"{path}: cannot write it, since the folder {folder} is not writable")
    if not Path(path).exists() or (Path(path).is_file() and not Path(path).stat().st_size):
        return None
    traces = read_traces(path)
    _stored_cells(path, rows=0)
    return traces


def append_traces(traces: Traces, path: StrPath) -> Traces:
    """Add the runs, and return them under the names that they got. The table is made if there is none."""
    with locked(Path(path).resolve().parent):  # not the file, which each write replaces
        existing = existing_table(path)
        if existing is None:
            write_traces(traces, path)
            return traces
        check_alike(existing, traces)
        traces = replace(
            traces, runs=fresh_names(traces.runs, set(existing.runs)), interval_s=existing.interval_s
        )
        with replacing(path) as draft:
            write_frames(_joined_cells(path, traces).iter_slices(), draft)
            read_traces(draft)
        return traces


def _joined_cells(path: StrPath, traces: Traces) -> pl.DataFrame:
    """The stored cells, and below them the new runs under the table's own names."""
    stored = _stored_cells(path)
    header = read_header(stored.columns, STANDARD)
    places = header.roles | header.events | {COVERAGE + event: p for event, p in header.coverage.items()}
    added = pl.concat(table_frames(traces))
    added = added.rename({name: stored.columns[p] for name, p in places.items()}, strict=False)
    return pl.concat([stored, added], how="diagonal_relaxed")


def _stored_cells(path: StrPath, rows: int | None = None) -> pl.DataFrame:
    """The cells as they are written, from a table that can be written again with no loss."""
    if Path(path).suffix.lower() in PARQUET:
        return pl.read_parquet(Path(path).absolute(), n_rows=rows, glob=False)
    try:
        cells = pl.read_csv(
            b"".join(text_blocks(path)), separator=separator_of(path), infer_schema=False, n_rows=rows
        )
    except pl.exceptions.PolarsError:
        cells = pl.DataFrame()
    if not STANDARD.is_header(cells.columns):
        raise TallyhawkError(
            f"{path}: runs are added only to a plain table, with its header first and the separator that "
            f"its name says; `tallyhawk import {path} -o NEW.csv` makes one"
        )
    return cells
