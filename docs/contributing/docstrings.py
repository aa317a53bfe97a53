"""An extension for Griffe, which reads the docstrings for the API reference."""

import re

import griffe

_DOCTEST = re.compile(r"^>>> .*(?:\n.+)*", re.MULTILINE)


class Reference(griffe.Extension):
    def on_instance(self, *, obj, **_):
        """Markdown would read a doctest as three nested quotations."""
        if obj.docstring:
            obj.docstring.value = _DOCTEST.sub("```pycon\n\\g<0>\n```", obj.docstring.value)

    def on_package(self, *, pkg, **_):
        """The public names are the imports of `__init__.pyi`, which would count as private."""
        pkg.exports = [name for name in pkg.imports if name != "lazy_loader"]
