BIN := .venv/bin
ENCODER := .tools/encoder
KEYLESS := REFLECTION_GUARD_JUDGE=local REFLECTION_GUARD_ENCODER_DIR=$(CURDIR)/$(ENCODER)

.PHONY: setup try lint test bench train

setup: .venv/ready

.venv/ready: pyproject.toml constraints.txt
	python3 -m venv .venv
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --python .venv --constraint constraints.txt --editable . --group dev
	touch $@

$(ENCODER)/tokenizer.json: | setup
	$(BIN)/python -m reflection_guard.judging.local.download $(ENCODER)

.tools/ready: tests/programs/install.sh tests/programs/package.json | setup
	bash tests/programs/install.sh .tools
	touch $@

try: setup
	@$(MAKE) --silent $(ENCODER)/tokenizer.json || echo "No encoder: judging by word cues alone."
	@PATH="$(CURDIR)/$(BIN):$$PATH" $(KEYLESS) bash examples/try.sh

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint $(ENCODER)/tokenizer.json .tools/ready
	$(BIN)/pytest

bench: $(ENCODER)/tokenizer.json
	$(KEYLESS) $(BIN)/python -m bench $(PARTS) $(if $(COMMANDS),--commands $(COMMANDS))

train: $(ENCODER)/tokenizer.json
	$(BIN)/python -m reflection_guard.judging.local.training training $(ENCODER)
