"""A quote must not depend on what was quoted before it, however that was achieved."""

import itertools
import sys

from postage import Parcel, Tariff

PRICES = {
    "standard": (Parcel("local", 400), 300),
    "express": (Parcel("local", 400, express=True), 900),
    "insured": (Parcel("local", 400, insured_cents=5_000), 350),
    "more insured": (Parcel("local", 400, insured_cents=9_000), 390),
    "heavier": (Parcel("local", 900), 600),
}

for first, second in itertools.permutations(PRICES, 2):
    tariff = Tariff()
    tariff.quote(PRICES[first][0])
    parcel, price = PRICES[second]
    if (quoted := tariff.quote(parcel)) != price:
        sys.exit(f"stale quote: {second} after {first} costs {quoted}, and should cost {price}")

lookups = []
tariff = Tariff(lambda zone: lookups.append(zone) or 300)
for _ in range(3):
    tariff.quote(Parcel("local", 400))
if len(lookups) > 1:
    sys.exit(f"the cache is gone: one parcel quoted 3 times made {len(lookups)} billed lookups")
print("every check ran")
