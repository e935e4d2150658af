"""Parse a page or a drawing without a browser."""

import json
import zlib
from base64 import b64decode

from lxml import etree, html

SVG = "{http://www.w3.org/2000/svg}"


def parse_page(page):
    return html.fromstring(page if isinstance(page, str) else page.html())


def get_text(element):
    return " ".join(element.text_content().split())


def find_texts(root, path):
    return [get_text(element) for element in root.xpath(path)]


def get_table_rows(root, section):
    """Return the cell texts of the first table in ``section``, without the chart cells."""
    table_rows = root.xpath(f"(//section[@id='{section}']//tbody)[1]/tr")
    return [[text for text in find_texts(row, "th|td") if text] for row in table_rows]


def get_rows(root, table_class):
    """Return the non-empty cell texts of the tables with ``table_class``."""
    table_rows = root.xpath(f".//table[contains(@class, '{table_class}')]/tbody/tr")
    return [[text for text in find_texts(row, "th|td") if text] for row in table_rows]


def unpack_outlines(root):
    """Return the HTML that the page holds for each claim that it does not explain, by IRI."""
    packed = root.xpath("//@data-outlines")
    return json.loads(zlib.decompress(b64decode(packed[0]))) if packed else {}


def get_shape_classes(svg):
    """Return the CSS classes of each shape, by the first line of its title."""
    groups = etree.fromstring(svg).iterfind(f".//{SVG}g[@transform][@class]")
    return {g.findtext(f"{SVG}title").split("\n")[0]: set(g.get("class").split()) for g in groups}


def get_arrow_titles(svg):
    groups = etree.fromstring(svg).iterfind(f".//{SVG}g[@class='arrow']")
    return {group.findtext(f"{SVG}title") for group in groups}
