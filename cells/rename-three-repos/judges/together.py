"""The three packages, used as their callers use them."""

import json
import sys

import billing
import notices
import orders

OLD = {"number": 7, "client_id": "c-1", "client_name": "Corner Bakery", "cents": 1250}
NEW = {name.replace("client", "customer"): value for name, value in OLD.items()}

# Each fault, with a test that holds when the fault is absent.
CHECKS = {
    "renamed": {
        "Order still has an old name": lambda order: not any(
            hasattr(order, name) for name in ("client_id", "client_name")
        ),
        "a new order is not saved under the new names": lambda order: (
            saved := json.loads(orders.save(order))
        ).items() >= NEW.items() and "client_id" not in saved,
        "a new saved order does not load": lambda order: orders.load(orders.save(order)) == order,
        "billing.charge lost the payer": lambda order: billing.charge(order)["payer"] == "c-1",
        "billing.totals is broken": lambda order: billing.totals([order, order]) == {"c-1": 2500},
        "the subject lost the name": lambda order: "Corner Bakery" in notices.subject(order),
        "a notice has an unfilled placeholder": lambda order: all(
            "Corner Bakery" in (text := notices.body(kind, order)) and "$" not in text
            for kind in ("shipped", "overdue")
        ),
        "the overdue notice lost the id": lambda order: "c-1" in notices.body("overdue", order),
    },
    "kept": {
        "an order saved before the rename does not load": lambda order: (
            orders.load(json.dumps(OLD)) == order
        ),
        "the gateway's fields changed": lambda order: (
            billing.charge(order) == {"client_id": "shop-4471", "payer": "c-1", "amount": 1250}
        ),
        "a mail client is not a customer": lambda order: (
            "mail customer" not in notices.body("overdue", order)
        ),
    },
}

try:
    order = orders.Order(**NEW)
except TypeError as error:
    sys.exit(f"Order does not take the new names: {error}")

faults = []
for fault, holds in CHECKS[sys.argv[1]].items():
    try:
        if not holds(order):
            faults.append(fault)
    except Exception as error:
        faults.append(f"{fault}: {error!r}")
if faults:
    sys.exit("\n".join(faults))
print("every check ran")
