"""Reading a page without a browser, and text that would break a careless one."""

import json
import re

NASTY = [
    "</script><script>alert(1)</script>",
    "<img src=x onerror=alert(2)>",
    "\"'><svg/onload=alert(3)>",
    "<!--<script>",
    "{{7*7}}&amp;#%=+",
    "__proto__",
]


def data_of(html):
    return json.loads(re.search('<script id="data" type="application/json">(.*?)</script>', html)[1])


def pairs(flat):
    """The ids and scores of a ranking, which the page holds as a flat list of ids and thousandths."""
    return [(key, thousandths / 1000) for key, thousandths in zip(flat[::2], flat[1::2], strict=True)]
