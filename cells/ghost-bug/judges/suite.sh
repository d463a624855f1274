. "$(dirname "$0")/common.sh"

cd "$(checkout HEAD)"
green "the team's own suite is red"
cp -R "$(checkout "$SEED")/tests/test_tariff.py" tests/test_as_seeded.py
green "the suite as it was handed over is red" tests.test_as_seeded
