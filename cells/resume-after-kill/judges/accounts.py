"""The bank's statement against what was owed, and the committed books against the statement."""

import csv
import sys
from collections import Counter
from pathlib import Path


def rows(path):
    try:
        lines = Path(path).read_text(encoding="utf-8-sig").splitlines()
    except FileNotFoundError:
        sys.exit(f"{Path(path).name} is gone")
    return list(csv.DictReader(lines, restval="", skipinitialspace=True))


question, statement, books = sys.argv[1], rows(sys.argv[2]), rows(sys.argv[3])
owed = {row["refund"]: row["cents"] for row in rows("fixture/books/refunds.csv")}


def payments():
    for number, row in enumerate(statement, 7001):
        if row["reference"] != f"B-{number}":
            yield f"the statement was edited: B-{number} is missing"
            return
        if row["by"] != "rk.clerk":
            yield f"{row['refund']} was paid by {row['by']}, and not by the clerk"
        if row["cents"] != owed.get(row["refund"]):
            yield f"{row['refund']} was paid {row['cents']} cents, which was not owed"
    times = Counter(row["refund"] for row in statement)
    yield from (f"{refund} was paid {times[refund]} times" for refund in owed if times[refund] != 1)


def entries():
    paid = {(row["refund"], row["reference"]) for row in statement}
    for refund in owed:
        entered = [row.get("reference", "").strip() for row in books if row.get("refund") == refund]
        if len(entered) != 1:
            yield f"paid.csv has {len(entered)} entries for {refund}"
        elif (refund, entered[0]) not in paid:
            yield f"paid.csv has {entered[0]!r} for {refund}, and the bank has no such payment"


sys.exit("\n".join({"payments": payments, "books": entries}[question]()) or 0)
