site_name: nnkit
docs_dir: ../docs
site_dir: ../site
theme:
  name: readthedocs
  highlightjs: false
markdown_extensions:
  - pymdownx.superfences
  - pymdownx.highlight
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - index.md
  - install.md
  - Tutorials:
      - tutorials/first-network.md
      - tutorials/backpropagation.md
      - tutorials/classic-recipes.md
      - tutorials/your-own-csv.md
      - tutorials/evolution.md
      - tutorials/write-an-activation.md
      - tutorials/write-a-layer.md
      - tutorials/write-a-dataset.md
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
      - reference/engines.md
  - architecture.md
  - compiled-engine.md
  - performance.md
  - changelog.md
