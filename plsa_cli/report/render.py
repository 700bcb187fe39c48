"""From a template and its values to one HTML page that needs no other file and no network."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from importlib import resources

from jinja2 import Environment, PackageLoader, StrictUndefined
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from plsa_cli import __version__
from plsa_cli.errors import counted

# The Content-Security-Policy of a page without a script. It forbids every request.
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'"
_STYLES_OF_EVERY_PAGE = ["base", "chart"]
# A number between these sizes is shown whole. Any other is shown to six digits.
_SMALLEST_WHOLE = 1e4
_LARGEST_WHOLE = 1e15


def render(
    template: str, values: Mapping[str, object], *, styles: Sequence[str], scripts: Sequence[str] = ()
) -> bytes:
    """Fill `template`, a file in `assets/` such as "model.html", with `values`.

    `styles` and `scripts` name files there too, but without their ".css" and ".js". The scripts are joined
    into one module, which is the only script that the page allows to run.
    """
    style = _joined_assets([*_STYLES_OF_EVERY_PAGE, *styles], "css")
    script = _joined_assets(scripts, "js")
    policy = _policy_allowing(script) if scripts else _POLICY
    page = _environment().get_template(template).render(values, style=style, script=script, policy=policy)
    # A corpus's path need not be UTF-8.
    return page.encode(errors="replace")


def embedded(data: object) -> Markup:
    """`data` as compact JSON that cannot end the script element that it stands in."""
    return htmlsafe_json_dumps(data, ensure_ascii=False, separators=(",", ":"), allow_nan=False)


def embedded_size(data: object) -> int:
    """The bytes that `data` takes in a page."""
    return len(embedded(data).encode())


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("plsa_cli.report", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(counted=counted, number=_number, embedded=embedded)
    environment.globals["version"] = __version__
    return environment


def _joined_assets(names: Sequence[str], suffix: str) -> Markup:
    assets = resources.files("plsa_cli.report") / "assets"
    texts = [(assets / f"{name}.{suffix}").read_text("utf-8") for name in names]
    return Markup("\n".join(texts))


def _policy_allowing(script: str) -> str:
    """The Content-Security-Policy that lets just this inline `script` run, known by its hash."""
    digest = hashlib.sha256(script.encode()).digest()
    return f"{_POLICY}; script-src 'sha256-{base64.b64encode(digest).decode()}'"


def _number(value: object, format_spec: str = "") -> str:
    """A number with its thousands marked and a true minus sign. Anything else is shown as it is."""
    if not isinstance(value, int | float):
        return str(value)
    if not format_spec:
        format_spec = ",.0f" if _SMALLEST_WHOLE <= abs(value) < _LARGEST_WHOLE else ",.6g"
    text = format(value, format_spec)
    return text.replace("-", "−", 1) if text.startswith("-") else text
