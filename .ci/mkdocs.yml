site_name: nnkit
docs_dir: ../docs
site_dir: ../site
use_directory_urls: false
hooks:
  - manual/hooks.py
extra_css:
  - manual.css
exclude_docs: |
  *.py
  __pycache__
theme:
  name: readthedocs
  highlightjs: false
markdown_extensions:
  - pymdownx.superfences
  - pymdownx.highlight:
      pygments_lang_class: true
  - pymdownx.arithmatex:
      generic: true
  - md_in_html
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - index.md
  - install.md
  - The course:
      - tutorials/1-neuron.md
      - tutorials/2-activations.md
      - tutorials/3-gradient-descent.md
      - tutorials/4-backpropagation.md
      - tutorials/5-mnist.md
      - tutorials/6-size.md
      - tutorials/7-evolution.md
      - tutorials/8-convolution.md
      - glossary.md
  - Guides:
      - guides/your-own-csv.md
      - guides/write-an-activation.md
      - guides/write-a-layer.md
      - guides/write-a-dataset.md
      - guides/write-a-callback.md
      - guides/package-a-plugin.md
      - guides/export.md
  - Reference:
      - reference/commands.md
      - reference/settings.md
      - reference/data.md
      - reference/tables.md
      - reference/pictures.md
      - reference/models.md
      - reference/scores.md
      - reference/plugins.md
      - reference/built-ins.md
      - reference/python.md
      - reference/api.md
      - reference/classic-recipes.md
      - reference/engines.md
  - The project:
      - architecture.md
      - compiled-engine.md
      - performance.md
      - changelog.md
