import unittest

from docshare.library import Forbidden, Library
from docshare.links import Links

NOW = 1_750_000_000


class FindingsTest(unittest.TestCase):
    def test_a_link_to_document_12_does_not_open_document_1(self):
        library = Library()
        for _ in range(11):
            library.add("victim", "diary", "private")
        links = Links(library)
        link = links.create("attacker", library.add("attacker", "bait", ""), NOW)
        with self.assertRaises(Forbidden):
            links.open(link.replace("/12/", "/1/2"), NOW)
