"""A table as CSV in which no cell is a formula."""

import csv
import json
from typing import Any, TextIO

from reflection_guard.store.table import Table
from reflection_guard.text.clean import printable


def _cell(value: Any) -> Any:
    if isinstance(value, dict | list):
        value = json.dumps(value, ensure_ascii=False)
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@＝＋－＠")) or text.startswith(("\t", "\n")) else text


def write_csv(table: Table[Any], out: TextIO) -> None:
    # Every text is quoted, so that a spreadsheet that splits on semicolons finds no new cell in one.
    writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(table.shape.model_fields)
    writer.writerows(map(_cell, record.model_dump(mode="json").values()) for record in table.select())
