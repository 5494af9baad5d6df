# The site is the repository's own Markdown, so that its links work in both. Build it with `mkdocs build`.
site_name: anyorder
docs_dir: .
site_dir: ../anyorder-site
use_directory_urls: false
exclude_docs: |
  /*
  !/README.md
  !/CHANGELOG.md
  !/CONTRIBUTING.md
  !/docs/
  !/examples/
  __pycache__/
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
plugins: [search, same-dir]
markdown_extensions:
  - tables
  - pymdownx.superfences
  - toc: {permalink: true}
validation:
  anchors: warn
  omitted_files: warn
nav:
  - Start: README.md
  - Guides:
      - A router: docs/router.md
      - An application's logs: docs/scan.md
      - A benchmark: docs/evaluate.md
      - A judge: docs/judges.md
      - RAG or a reranker: docs/rag.md
      - A pipeline test: docs/audit.md
      - Long prompts: docs/positions.md
      - Dialogues: docs/dialogues.md
      - Training data: docs/training.md
      - Inspect AI and lm-eval: docs/integrations.md
  - Reference:
      - What all commands share: docs/commands.md
      - Order-proof answers: docs/choices.md
      - Models: docs/models.md
      - Python API: docs/api.md
  - Evidence:
      - Results: docs/results.md
      - Performance: docs/performance.md
  - Project:
      - Changelog: CHANGELOG.md
      - Contributing: CONTRIBUTING.md
      - Architecture: docs/architecture.md
