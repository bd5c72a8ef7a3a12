name: Book

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - name: Check that the Colab buttons lead to this repository
        if: github.event_name == 'push' && !github.event.repository.fork
        run: |
          grep -qix "  url: $GITHUB_SERVER_URL/$GITHUB_REPOSITORY" _config.yml || {
            echo "::error::Set repository.url in _config.yml, and run 'make address'."
            exit 1
          }
      - name: Build and test the book
        run: .ci/run
      - uses: actions/upload-pages-artifact@v5
        with:
          path: _build/html

  publish:
    if: github.event_name == 'push' && !github.event.repository.fork
    needs: test
    runs-on: ubuntu-latest
    concurrency: pages
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v5
