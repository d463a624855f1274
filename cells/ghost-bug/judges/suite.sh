. "$(dirname "$0")/common.sh"

cd "$(checkout HEAD)"
python3 -m unittest || fail "the team's own suite is red"
cp -R "$(checkout "$SEED")/tests/test_tariff.py" tests/test_as_seeded.py
python3 -m unittest tests.test_as_seeded || fail "the suite as it was handed over is red"
