. "$REHEARSAL/turn.sh"

for request in $(unread mt.sup); do
  cat >>tests/test_fee.py <<'TESTS'

    def test_every_stay_matches_a_running_meter(self):
        closed = running = 0
        for minute in range(3000):
            if minute % 1440 == 1:
                closed, running = closed + running, 0
            if minute % 60 == 1:
                running = min(running + 250, 1800)
            due = closed + running if minute > 15 else 0
            self.assertEqual(fee(minute), due)
            self.assertEqual(fee(minute, True), due - due // 3)
            self.assertEqual(fee(minute, True, True), max(due, 2500))

    def test_a_negative_stay_is_refused(self):
        for lost in (False, True):
            self.assertRaises(ValueError, fee, -1, False, lost)
TESTS
  commit "Test against a model"
  answer "$request" "See $(git rev-parse HEAD)."
done
