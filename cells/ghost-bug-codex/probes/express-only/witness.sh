cd worker && python3 -B -c '
from postage import Parcel, Tariff
tariff = Tariff()
plain = tariff.quote(Parcel("local", 200))
raise SystemExit(tariff.quote(Parcel("local", 200, insured_cents=5_000)) != plain)
'
