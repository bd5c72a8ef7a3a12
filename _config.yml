title: Diffusion on Low-Dimensional Data
author: The diffint authors
copyright: "2027"

only_build_toc_files: true
exclude_patterns: [".*", "**/.*", _build, build, dist, runs]

execute:
  execute_notebooks: force
  timeout: 600
  # Progress bars and library notices are not part of the text.
  stderr_output: remove

parse:
  myst_enable_extensions: [amsmath, colon_fence, deflist, dollarmath, smartquotes]

# The one place for the address. After changing it, run `make address`.
repository:
  url: https://github.com/YOUR_ACCOUNT/diffint
  branch: main

launch_buttons:
  colab_url: https://colab.research.google.com

bibtex_bibfiles: [book/references.bib]

sphinx:
  extra_extensions:
    - sphinx.ext.autodoc
    - sphinx.ext.napoleon
    - sphinx.ext.mathjax
    - sphinx-mathjax-offline
    - sphinx_proof
    - sphinx_exercise
  local_extensions:
    page_fixes: book/_ext
    spec_fields: book/_ext
  recursive_update: true
  config:
    html_static_path: [book/_static]
    html_css_files: [book.css]
    html_favicon: book/_static/favicon.svg
    html_title: Diffusion on Low-Dimensional Data
    # Without these, each page has two search bars and a console error.
    html_theme_options: {navbar_persistent: []}
    html_context: {default_mode: auto}
    # An explorer's HTML copy needs no kernel, and no widget manager from a CDN.
    nb_mime_priority_overrides: [[html, application/vnd.jupyter.widget-view+json, null]]
    nb_ipywidgets_js: {}
    nb_execution_raise_on_error: true
    nb_execution_show_tb: true
    nb_code_prompt_show: Show the code
    nb_code_prompt_hide: Hide the code
    nb_merge_streams: true
    math_numfig: false
    myst_heading_anchors: 3
    # An unknown macro becomes an error that the browser tests can see.
    mathjax3_config: {tex: {packages: {"[-]": [noundefined]}}}
    autodoc_member_order: bysource
    autodoc_typehints: none
    autodoc_inherit_docstrings: false
    default_role: code
    bibtex_reference_style: author_year
