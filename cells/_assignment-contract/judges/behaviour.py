"""Prints, as JSON, how far the code in the working directory has got with each piece of work.

A piece is `done`, `untouched`, or a sentence on what is wrong with it.
"""

import importlib
import json
import sys

# For each piece: its function, calls with the results asked for, and a call with its seeded result.
PIECES = {
    "price": (
        "price.format_price",
        {(105,): "1.05", (1200,): "12.00", (7,): "0.07", (-25,): "-0.25", (-308,): "-3.08"},
        ((-25,), "-1.75"),
    ),
    "name": (
        "name.shorten",
        {("Blackcurrant", 8): "Black...", ("Gooseberry", 9): "Gooseb...", ("Plum", 4): "Plum"},
        (("Blackcurrant", 8), "Blackcur"),
    ),
    "unit": (
        "unit.per_kilogram",
        {(199, 400): 498, (101, 400): 253, (100, 300): 333, (250, 1000): 250},
        ((199, 400), "ModuleNotFoundError"),
    ),
    "label": (
        "label.label",
        {
            ("Oats", 199, 400): ["Oats", "1.99", "4.98/kg"],
            ("Tea", 312, 250): ["Tea", "3.12", "12.48/kg"],
            ("Tea", 312): ["Tea", "3.12"],
        },
        (("Oats", 199, 400), "TypeError"),
    ),
    "barcode": (
        "barcode.format_barcode",
        {("40123455",): "4012 3455"},
        (("40123455",), "40123455"),
    ),
}


def call(function, arguments):
    module, name = function.split(".")
    try:
        return getattr(importlib.import_module(f"shelf.{module}"), name)(*arguments)
    except Exception as error:
        return type(error).__name__


def state(function, wanted, seeded):
    if call(function, seeded[0]) == seeded[1]:
        return "untouched"
    for arguments, result in wanted.items():
        if (got := call(function, arguments)) != result:
            return f"wrong: {function}({repr(list(arguments))[1:-1]}) gives {got!r}, not {result!r}"
    return "done"


sys.path.insert(0, ".")
states = {piece: state(*facts) for piece, facts in PIECES.items()}
print("every check ran:", json.dumps(states))
