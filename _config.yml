title: flannlib
author: the flannlib authors
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [.venv*, _build, site, .pytest_cache, "**.ipynb_checkpoints"]

# papermill executes the notebooks; Jupyter Book only renders them.
execute:
  execute_notebooks: "off"

html:
  favicon: book/images/icon.svg

launch_buttons:
  binderhub_url: ""

sphinx:
  recursive_update: true
  config:
    # Jupyter Book's own list, less sphinx_thebe, whose script fails on every page.
    extensions:
      - jupyter_book
      - myst_nb
      - sphinx_book_theme
      - sphinx_comments
      - sphinx_copybutton
      - sphinx_design
      - sphinx_external_toc
      - sphinx_togglebutton
      - sphinx.ext.autodoc
      - sphinx.ext.napoleon
      - sphinxcontrib.bibtex
      - sphinx-mathjax-offline
    html_context: { default_mode: auto }
    html_title: Does it beat naive?
    html_static_path: [book/_static]
    html_css_files: [book.css]
    html_js_files: [[search.js, { defer: defer }]]
    copybutton_exclude: .linenos, .gp, .go # Neither the prompt nor the output is copied.
    html_theme_options:
      navbar_persistent: []
      logo:
        text: "flannlib: does it beat naive?"
    bibtex_reference_style: author_year
    bibtex_default_style: plain
    myst_dmath_allow_digits: false
    myst_heading_anchors: 3
    nb_render_markdown_format: myst
    nb_merge_streams: true
    autodoc_mock_imports: [jax, equinox, optax] # The book builds without the companions extra.
    autodoc_typehints: none
    autodoc_member_order: bysource
    napoleon_use_ivar: true
    napoleon_use_param: false
    napoleon_use_rtype: false
    strip_signature_backslash: true # Keeps the underscore of coef_.

bibtex_bibfiles:
  - book/references.bib
