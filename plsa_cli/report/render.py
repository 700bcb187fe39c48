"""From a template and its values to the bytes of a page that needs nothing else."""

import base64
import hashlib
from collections.abc import Sequence
from importlib import resources
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from plsa_cli import __version__
from plsa_cli.errors import counted

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'"


def render(template: str, styles: Sequence[str], scripts: Sequence[str], **values: Any) -> bytes:
    """The scripts are joined into one module, which is the only script that the page may run."""
    environment = Environment(
        loader=PackageLoader("plsa_cli.report", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"counted": counted, "number": _number, "embedded": embedded}
    script = _joined(scripts)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = environment.get_template(template).render(
        values,
        style=_joined(["base.css", "chart.css", *styles]),
        script=script,
        policy=f"{_POLICY}; script-src 'sha256-{digest}'" if scripts else _POLICY,
        version=__version__,
    )
    # A corpus's path need not be UTF-8.
    return page.encode(errors="replace")


def embedded(data: Any) -> Markup:
    """JSON that cannot end the script element that it stands in."""
    return htmlsafe_json_dumps(data, ensure_ascii=False, separators=(",", ":"), allow_nan=False)


def embedded_size(data: Any) -> int:
    return len(embedded(data).encode())


def _joined(names: Sequence[str]) -> Markup:
    assets = resources.files("plsa_cli.report") / "assets"
    return Markup("\n".join((assets / name).read_text("utf-8") for name in names))


def _number(value: Any, form: str = "") -> str:
    """With thousands marked and a true minus sign. Text is left as it is."""
    if isinstance(value, str):
        return value
    if not isinstance(value, int | float):
        return str(value)
    usual = ",.0f" if 1e4 <= abs(value) < 1e15 else ",.6g"
    shown = format(value, form or usual)
    return shown.replace("-", "−", 1) if shown.startswith("-") else shown
