# `make docs` gathers the pages in build/pages, laid out as in the repository so that links hold.
site_name: divcheck
docs_dir: build/pages
site_dir: build/site
use_directory_urls: false
strict: true
validation:
  links: {anchors: warn, unrecognized_links: warn}
  nav: {omitted_files: warn}
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.tabs]
hooks: [docs/contributing/mathml.py]
markdown_extensions:
  - pymdownx.arithmatex: {generic: true}
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_options: {warn_missing_types: false}
            extensions: [docs/contributing/docstrings.py]
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_source: false
            separate_signature: true
not_in_nav: /theory/*.md
nav:
  - Start: README.md
  - Validate a model:
      - docs/check.md
      - docs/power.md
      - docs/files.md
      - docs/tails.md
      - docs/laws.md
  - Divergences:
      - docs/choosing.md
      - docs/finiteness.md
      - docs/estimate.md
      - docs/envelopes.md
      - docs/bias.md
      - docs/population-values.md
  - Train:
      - docs/generators.md
      - docs/scores.md
      - docs/flows.md
      - docs/pytorch.md
  - Research:
      - theory/README.md
      - docs/rate-studies.md
      - docs/testing.md
      - docs/open-questions.md
      - docs/paper-reproduction.md
  - Look up:
      - docs/api.md
      - docs/reference.md
      - docs/limits.md
      - docs/benchmarks.md
      - CHANGELOG.md
  - Contribute:
      - docs/contributing/architecture.md
      - docs/contributing/solvers.md
