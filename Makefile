BIN := .venv/bin
# Without compiled files every process would start cold.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup try lint check test docs bench train

setup: .venv/ready

.venv/ready: pyproject.toml constraints.txt
	python3 -m venv .venv
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --python .venv --constraint constraints.txt --editable . --group dev
	touch $@

.tools/ready: tests/programs/install.sh tests/programs/package.json | setup
	bash tests/programs/install.sh .tools
	touch $@

try: setup
	@PATH="$(CURDIR)/$(BIN):$$PATH" REFLECTION_GUARD_JUDGE=local bash examples/try.sh

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4

check: lint
	$(PYTEST) --dist worksteal --hypothesis-profile quick -m "not (host or browser or daemon or slow)"

test: lint .tools/ready
	$(PYTEST) --dist loadgroup

docs: setup
	$(BIN)/python -m docs.generate

bench: setup
	REFLECTION_GUARD_JUDGE=local $(BIN)/python -m bench $(PARTS) $(if $(COMMANDS),--commands $(COMMANDS)) $(if $(TURNS),--turns $(TURNS))

TRAINER := .tools/trainer
RUNS := .tools/runs

$(TRAINER)/ready: pyproject.toml | setup
	$(BIN)/uv venv --quiet --clear $(TRAINER)
	$(BIN)/uv pip install --quiet --python $(TRAINER) --group train
	touch $@

train:
	@test -f "$(DATA)" || { echo "Name the labelled turns: make train DATA=path/to/real-turns.jsonl"; exit 2; }
	$(MAKE) $(TRAINER)/ready
	for group in first second test; do \
		$(TRAINER)/bin/python -m training.fit "$(DATA)" $$group $(RUNS) && \
		$(TRAINER)/bin/python -m training.export $(RUNS)/$$group || exit 1; \
	done
	cp $(RUNS)/test/model.onnx $(RUNS)/test/*.json reflection_guard/learning/judges/weights/
	$(BIN)/python -m training.measure "$(DATA)" $(RUNS) first second test
