PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo test

# Each run gets a new folder in runs/, and prints where its report is.
demo: $(INSTALLED)
	$(BIN)/ddno fit --config digits
	$(BIN)/ddno fit --config topic
	@echo "The reports:" && ls -td runs/digits-*/report.html | head -1 && ls -td runs/topic-*/report.html | head -1

# mypy reads callbacks/ and configs/ under their installed names, so it checks a linked copy of that layout.
test: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/typed && mkdir -p build/typed/ddno_lightning
	ln -s $(CURDIR)/ddno_lightning/* $(CURDIR)/callbacks $(CURDIR)/configs build/typed/ddno_lightning/
	cd build/typed && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache ddno_lightning
	$(BIN)/pytest -q

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
