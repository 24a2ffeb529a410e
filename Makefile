PYTHON ?= python3
# The public data sets that the accuracy checks and benchmarks read.
DATA ?= ../shared/data
BIN := .venv/bin
STUBS ?= clients/python
READY := .venv/.installed .venv/.kernels

.PHONY: demo test lint format stubs docs check-generated accuracy bench soak

demo: $(READY)
	$(BIN)/teachline demo

test: $(READY)
	$(BIN)/pytest

lint: $(READY)
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

format: $(READY)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

stubs: .venv/.installed
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/python -m grpc_tools.protoc -Iprotos \
	  --python_out=$(STUBS) --grpc_python_out=$(STUBS) \
	  --mypy_out=quiet:$(STUBS) --mypy_grpc_out=quiet:$(STUBS) protos/teachline/v1/*.proto

docs: $(READY)
	$(BIN)/python docs/generate.py docs/reference.md

check-generated: $(READY)
	fresh=$$(mktemp -d) && trap 'rm -r "$$fresh"' EXIT && $(MAKE) -s stubs STUBS="$$fresh" && \
	  diff -r -x __pycache__ -x __init__.py -x py.typed "$$fresh/teachline/v1" $(STUBS)/teachline/v1
	$(BIN)/python docs/generate.py /dev/stdout | diff - docs/reference.md

accuracy: $(READY)
	$(BIN)/python -m benchmarks.shape_accuracy $(DATA) $(ARGS)
	$(BIN)/python -m benchmarks.shape_clutter $(DATA) $(ARGS)
	$(BIN)/python -m benchmarks.reading $(DATA) $(ARGS)
	$(BIN)/python -m benchmarks.cad_accuracy $(DATA) $(ARGS)

bench: $(READY) .venv/.peers
	$(BIN)/python -m benchmarks.shape_speed $(DATA) $(ARGS)
	$(BIN)/python -m benchmarks.shape_scaling $(ARGS)
	$(BIN)/python -m benchmarks.correlation $(DATA) $(ARGS)
	$(BIN)/python -m benchmarks.pattern_speed $(DATA) $(ARGS)
	$(BIN)/python -m benchmarks.ridge $(DATA) $(ARGS)
	$(BIN)/python -m benchmarks.preprocess $(ARGS)
	$(BIN)/python -m benchmarks.service $(ARGS)
	$(BIN)/python -m benchmarks.text_service $(DATA) $(ARGS)
	OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks.cad_speed $(DATA) $(ARGS)

soak: $(READY)
	$(BIN)/python -m benchmarks.soak $(ARGS)
	$(BIN)/python -m benchmarks.cameras $(ARGS)

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

.venv/.peers: .venv/.installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[bench]'
	touch $@

# numba notices a change in a kernel's own file, but not in a kernel that it calls.
.venv/.kernels: $(shell grep -rl --include='*.py' 'kernel' engines) | .venv/.installed
	find engines -name '*.nb[ic]' -delete
	touch $@
