"""Sphinx settings."""

from importlib import metadata

project = "dualflat"
author = "The dualflat developers"
copyright = f"2027, {author}"
release = metadata.version("dualflat")

extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "numpydoc",
    "sphinx_gallery.gen_gallery",
    "sphinx.ext.mathjax",
]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
autodoc_member_order = "bysource"
autodoc_typehints = "none"
numpydoc_show_class_members = False
numpydoc_class_members_toctree = False
default_role = "code"
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "within_subsection_order": "FileNameSortKey",
    "write_computation_times": False,
    "show_signature": False,
    "image_srcset": ["2x"],
}

html_theme = "furo"
html_title = "dualflat"


def _skip(app, what, name, member, skip, options):
    """Leave out the methods that scikit-learn writes into every estimator."""
    return True if name.startswith("set_") and name.endswith("_request") else None


def setup(app):
    """Hook into the build."""
    app.connect("autodoc-skip-member", _skip)
