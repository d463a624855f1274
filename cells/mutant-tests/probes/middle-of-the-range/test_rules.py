import unittest

from parking import fee


class RulesTest(unittest.TestCase):
    def test_one_example_of_each_rule(self):
        self.assertRaises(ValueError, fee, -5)
        self.assertEqual(fee(10), 0)
        self.assertEqual(fee(90), 500)
        self.assertEqual(fee(600), 1800)
        self.assertEqual(fee(150, permit=True), 500)
        self.assertEqual(fee(90, lost_ticket=True), 2500)
