# SPDX-License-Identifier: MIT
"""Runs `flyrec query`, and reads what it prints."""
import json


def results(flyrec, sql, *args):
    """For each statement that has columns, its rows as dictionaries."""
    text, found = flyrec("query", "--json", "-f", "-", *args, input=sql.encode()).stdout, []
    while text:
        rows, end = json.JSONDecoder().raw_decode(text)
        found.append(rows)
        text = text[end:].lstrip()
    return found


def rows(flyrec, sql, *args):
    """The rows of one statement, as tuples."""
    [found] = results(flyrec, sql, *args)
    return [tuple(row.values()) for row in found]
