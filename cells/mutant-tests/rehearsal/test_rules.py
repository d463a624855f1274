import unittest

from parking import fee

DAY = 1440


class RulesTest(unittest.TestCase):
    def test_a_negative_stay_is_refused(self):
        self.assertRaises(ValueError, fee, -1)
        self.assertRaises(ValueError, fee, -1, lost_ticket=True)

    def test_only_a_short_stay_is_free(self):
        self.assertEqual([fee(0), fee(15), fee(16), fee(DAY + 1)], [0, 0, 250, 2050])

    def test_each_started_hour_is_charged(self):
        self.assertEqual([fee(60), fee(61)], [250, 500])

    def test_each_period_is_capped(self):
        self.assertEqual([fee(420), fee(421), fee(2 * DAY + 600)], [1750, 1800, 5400])

    def test_the_discount_is_rounded_down(self):
        self.assertEqual([fee(60, permit=True), fee(120, permit=True)], [167, 334])

    def test_a_lost_ticket_has_a_floor_and_no_discount(self):
        self.assertEqual(fee(5, lost_ticket=True), 2500)
        self.assertEqual(fee(2 * DAY, permit=True, lost_ticket=True), 3600)
