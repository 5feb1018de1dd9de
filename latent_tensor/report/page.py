"""One HTML file from a template, its style, its scripts and its data."""

import base64
import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from typing import Any, BinaryIO

import jinja2
import numpy as np

from latent_tensor import __version__
from latent_tensor.storage import replacing

Target = str | os.PathLike[str] | BinaryIO

_SHARED_SCRIPTS = ("dom.js", "map.js", "shell.js")


@dataclass(frozen=True)
class Page:
    """What a report says.

    Attributes:
        kind: The name of its template, and the plural of what it lists.
        facts: (value, label) pairs for the header.
        notes: What a reader should know before trusting it.
        source: A sentence on what was read.
        data: JSON values for the scripts, which put text in the page only as text nodes.
    """

    kind: str
    title: str
    facts: Sequence[tuple[str, str]]
    notes: Sequence[str]
    source: str
    scripts: Sequence[str]
    data: dict[str, Any]

    def write(self, target: Target) -> None:
        """Write to an open binary file, or replace a path once the page is whole."""
        content = self._render().encode("utf-8", "replace")
        if isinstance(target, str | os.PathLike):
            with replacing(target) as file:
                file.write(content)
        elif hasattr(target, "write"):
            target.write(content)
        else:
            raise ValueError(
                f"A report needs a path to write to, such as 'report.html', not a "
                f"{type(target).__name__}. The path comes first."
            )

    def _render(self) -> str:
        environment = jinja2.Environment(
            loader=jinja2.FunctionLoader(_asset),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
        )
        environment.policies["json.dumps_kwargs"] = {
            "ensure_ascii": False,
            "allow_nan": False,
            "separators": (",", ":"),
        }
        style = _asset("shell.css") + _asset("panels.css")
        script = "\n".join(['"use strict";', *map(_asset, (*_SHARED_SCRIPTS, *self.scripts))])
        # Only this very style and script may run, and nothing may be fetched.
        policy = (
            f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
            "base-uri 'none'; form-action 'none'"
        )
        return environment.get_template(f"{self.kind}.html").render(
            page=self, style=style, script=script, policy=policy, version=__version__
        )


def significant(values: Any, digits: int = 3) -> list[float | None]:
    """Numbers with no more digits than a page can show. What is not finite becomes None."""
    return [
        float(f"{value:.{digits}g}") if abs(value) < np.inf else None
        for value in np.asarray(values, float).tolist()
    ]


def _asset(name: str) -> str:
    return (resources.files(__package__) / "assets" / name).read_text("utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
