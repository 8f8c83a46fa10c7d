# SPDX-License-Identifier: MIT
"""Prints the Parquet files of some folders as JSON: {FOLDER: {TABLE: {rows, types, encodings}}}.

It fails unless pyarrow, DuckDB and polars read the same, and each chunk's statistics are right.
The fixture data_python runs it.
"""
import json
import sys
from pathlib import Path

import duckdb
import polars
import pyarrow.parquet

LONGEST_BOUND = 128


def check_statistics(chunk, rows):
    values = [value for row in rows for value in ((row or [None]) if type(row) is list else [row])]
    known = [value for value in values if value is not None]
    statistics = chunk.statistics
    assert (chunk.compression, chunk.num_values) == ("ZSTD", len(values))
    assert statistics.null_count == len(values) - len(known)
    bounds = known and [min(known), max(known)]
    if bounds and all(len(str(bound).encode()) <= LONGEST_BOUND for bound in bounds):
        assert [statistics.min, statistics.max] == bounds, chunk
    else:
        assert not statistics.has_min_max


def read(path):
    file = pyarrow.parquet.ParquetFile(path)
    table = file.read()
    table.validate(full=True)
    columns = table.to_pydict()
    assert polars.read_parquet(path, hive_partitioning=False).to_dict(as_series=False) == columns
    assert duckdb.read_parquet(str(path), hive_partitioning=False).fetchall() == list(
        zip(*columns.values())), path
    first, encodings = 0, set()
    for group in map(file.metadata.row_group, range(file.num_row_groups)):
        for number, (name, rows) in enumerate(columns.items()):
            check_statistics(group.column(number), rows[first:first + group.num_rows])
            encodings.add((name, group.column(number).encodings[-1]))
        first += group.num_rows
    return {"rows": [dict(zip(columns, row)) for row in zip(*columns.values())],
            "types": {field.name: str(field.type) + "?" * field.nullable for field in table.schema},
            "encodings": dict(encodings)}


print(json.dumps({folder: {path.stem: read(path) for path in Path(folder).glob("*.parquet")}
                  for folder in sys.argv[1:]}))
