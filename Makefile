# Works with make 3.81. To choose the interpreter: make PYTHON=/path/to/python3.11 ...

CANDIDATES := python3.11 python3 python3.12 python3.13 python3.14 python
IS_RECENT := import sys; sys.exit(sys.version_info < (3, 11))
PYTHON ?= $(shell for p in $(CANDIDATES); do \
	if $$p -c '$(IS_RECENT)' 2>/dev/null; then echo $$p; break; fi; done)

BIN := .venv/bin
INSTALLED := .venv/.installed
# The pins were made for Python 3.11.
PINS := import sys; print("-c constraints.txt" if sys.version_info[:2] == (3, 11) else "")

PILOT := scratch/smollm2-360m-pilot

PEERS := benchmarks/.venv

.PHONY: run test check bench install

run: $(INSTALLED)
	$(BIN)/bfi-adapt run --model hf/HuggingFaceTB/SmolLM2-360M-Instruct \
		--ask probability --max-tokens 80 --pilot \
		--events promotion,unemployment,new_relationship,chronic_illness --out $(PILOT)
	$(BIN)/bfi-adapt score $(PILOT)

test: $(INSTALLED)
	$(BIN)/pytest

check: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: $(INSTALLED) $(PEERS)/.installed
	$(BIN)/python benchmarks/calls.py $(PEERS)/bin/python
	$(BIN)/python benchmarks/scoring.py
	$(BIN)/python benchmarks/calibration.py

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@"$(PYTHON)" -c '$(IS_RECENT)' 2>/dev/null || \
		{ echo "Python 3.11 or later is needed. Name one with: make PYTHON=/path/to/python"; exit 2; }
	test -x $(BIN)/pip || "$(PYTHON)" -m venv .venv
	$(BIN)/python -m pip install --quiet $$($(BIN)/python -c '$(PINS)') -e ".[local,cluster,dev]"
	touch $@

# The tools that we measure beside have an environment of their own.
$(PEERS)/.installed: benchmarks/peers/requirements.txt
	"$(PYTHON)" -m venv $(PEERS)
	$(PEERS)/bin/python -m pip install --quiet -r $<
	touch $@
