"""From a template and its values to a page that needs nothing else, and how labels are fitted to it."""

import base64
import hashlib
import re
import unicodedata
from collections.abc import Sequence
from importlib import resources
from pathlib import PurePath
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from plsa_cli import __version__
from plsa_cli.errors import counted

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'"
_HAN = re.compile("[\u3400-\u9fff]")


def render(template: str, styles: Sequence[str], scripts: Sequence[str], **values: Any) -> bytes:
    """Fill `template` with `values`. The `scripts` become one module, the only one that may run."""
    loader = PackageLoader("plsa_cli.report", "assets")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    environment.trim_blocks = environment.lstrip_blocks = True
    environment.filters |= {"counted": counted, "number": _number, "embedded": embedded}
    environment.globals["version"] = __version__
    style, script = _joined(["base", "chart", *styles], "css"), _joined(scripts, "js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"{_POLICY}; script-src 'sha256-{digest}'" if scripts else _POLICY
    page = environment.get_template(template).render(values, style=style, script=script, policy=policy)
    # A corpus's path need not be UTF-8.
    return page.encode(errors="replace")


def embedded(data: Any) -> Markup:
    """JSON that cannot end the script element that it stands in."""
    return htmlsafe_json_dumps(data, ensure_ascii=False, separators=(",", ":"), allow_nan=False)


def embedded_size(data: Any) -> int:
    return len(embedded(data).encode())


def _joined(names: Sequence[str], suffix: str) -> Markup:
    assets = resources.files("plsa_cli.report") / "assets"
    return Markup("\n".join((assets / f"{name}.{suffix}").read_text("utf-8") for name in names))


def _number(value: Any, form: str = "") -> str:
    """With thousands marked and a true minus sign. Text is left as it is."""
    if not isinstance(value, int | float):
        return str(value)
    usual = ",.0f" if 1e4 <= abs(value) < 1e15 else ",.6g"
    shown = format(value, form or usual)
    return shown.replace("-", "−", 1) if shown.startswith("-") else shown


class Typography(NamedTuple):
    """How a topic's words are listed, which depends on their script and on whether they are titles."""

    # Empty where it is unknown. Without it a browser may draw Chinese with Japanese glyphs.
    language: str
    separator: str
    # How many words name a topic: fewer where they are titles.
    n_naming: int

    @classmethod
    def of(cls, words: Sequence[str]) -> "Typography":
        is_chinese = sum(bool(_HAN.search(word)) for word in words) > len(words) / 3
        has_phrases = any(" " in word or "," in word for word in words)
        language, comma = ("zh-Hans", "、") if is_chinese else ("", ", ")
        return cls(language, "\u00a0· ", 1) if has_phrases else cls(language, comma, 3)


def corpus_name(path: str) -> str:
    return "Standard input" if path == "-" else PurePath(path).name or path


def map_labels(
    word_lists: Sequence[Sequence[str]], radii: Sequence[float], least: float
) -> list[tuple[float, str]]:
    """The size of the type in each circle, from `least`, and its label. Size 0 leaves out the number too.

    A label is the first of the topic's words that, as it fits, no earlier circle has.
    """
    labels: list[tuple[float, str]] = []
    for words, radius in zip(word_lists, radii, strict=True):
        size, taken = round(min(max(radius / 3.6, least), 15), 1), {label for _, label in labels}
        fitted = [fitting(word, 1.75 * radius / size) for word in words[:4]] if radius >= 1.7 * least else []
        label = next((one for one in fitted if one not in taken), "")
        labels.append((size if label else least * (radius >= 0.65 * least), label))
    return labels


def fitting(text: str, ems: float) -> str:
    """`text`, less any bracketed tail, shortened to about `ems`. Empty if too little fits to be read."""
    text = re.sub(r" \(.*", "", text)
    widths = [_width(letter) for letter in text[:100]]
    if sum(widths) <= ems:
        return text
    n = max((n for n in range(len(widths)) if sum(widths[:n]) + 0.8 <= ems), default=0)
    return text[:n].rstrip() + "…" if sum(widths[:n]) >= 2.7 else ""


def _width(letter: str) -> float:
    if unicodedata.east_asian_width(letter) in "WF":
        return 1
    return 0.3 if letter in "ijlrtf .,:'" else 0.85 if letter in "mwMW" else 0.68 if letter.isupper() else 0.6
