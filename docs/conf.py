"""How `make docs` builds the site. Its source is the whole repository, so that the pages' links work on both."""

from waterorder import __version__

project, release = "waterorder", __version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinxcontrib.mermaid"]
include_patterns = ["README.md", "CHANGELOG.md", "config/README.md", "docs/*.md", "src/**/README.md"]
root_doc = "docs/index"
html_theme = "furo"
myst_heading_anchors = 3
myst_fence_as_directive = ["mermaid"]
autodoc_typehints = "none"
default_role = "code"
