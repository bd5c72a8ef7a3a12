PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
VENV ?= .venv
PROFILE ?= quick
INSTALLED := $(VENV)/installed
# Notebook kernels and the browser tests find Jupyter on the path.
RUN := PATH="$(abspath $(VENV))/bin:$$PATH"

.PHONY: book lab experiment test lint unit notebooks pages in-lab bench gpu data address clean

book: $(INSTALLED)
	rm -rf _build
	$(RUN) jupyter-book build . -W --keep-going

lab: $(INSTALLED)
	$(RUN) jupyter lab book/welcome.ipynb

experiment: $(INSTALLED)
	$(RUN) diffint run $(PROFILE) --out runs/$(PROFILE)

# Two checks at a time, each on one thread, finish sooner than one on two.
test: $(INSTALLED)
	OMP_NUM_THREADS=1 $(MAKE) --jobs=2 --output-sync=target --keep-going pages in-lab notebooks unit lint

lint: $(INSTALLED)
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy

unit: $(INSTALLED)
	$(RUN) pytest -q --doctest-modules diffint tests --ignore tests/book

notebooks: $(INSTALLED)
	$(RUN) pytest -q --nbval --nbval-current-env --nbval-sanitize-with book/nbval.cfg book

pages: book
	$(RUN) pytest -q tests/book --ignore tests/book/test_jupyterlab.py

in-lab: $(INSTALLED)
	$(RUN) pytest -q tests/book/test_jupyterlab.py

bench: $(INSTALLED)
	$(RUN) python benchmarks/peers.py
	$(RUN) python benchmarks/unet.py
	$(RUN) python benchmarks/scaling.py

# Everything that needs a GPU: the tests on CUDA, the UNet's speed, and the `gpu` profile.
gpu: $(INSTALLED)
	$(RUN) pytest -q tests --ignore tests/book -k cuda
	$(RUN) python benchmarks/unet.py
	$(RUN) python data/make.py gpu

data: $(INSTALLED)
	$(RUN) python data/make.py

# Copies the repository's address from _config.yml into each notebook's first cell.
address: $(INSTALLED)
	$(RUN) python book/_ext/colab_cell.py

clean:
	rm -rf _build

$(INSTALLED): requirements.txt pyproject.toml .python-version
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet --requirement requirements.txt --editable .
	touch $@
