site_name: randms
use_directory_urls: false
validation:
  anchors: warn

theme:
  font: false
  features: [content.code.copy, navigation.sections]

markdown_extensions:
  - tables
  - toc: {permalink: true}
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            heading_level: 3
            members_order: alphabetical
            separate_signature: true
            show_if_no_docstring: false
            show_source: false
            docstring_options: {warnings: false}

nav:
  - index.md
  - Tutorials: [tutorial_photos.md, tutorial_jax.md, tutorial_research.md]
  - Your own photos: [photos.md, labelling.md, unlabelled.md, predicting.md, export.md]
  - Augmentation: [library.md, catalogue.md, extending.md]
  - Training: [training.md, data.md, networks.md, experiments.md, analyses.md, guarantees.md]
  - Reference: [results.md, api.md, architecture.md]
