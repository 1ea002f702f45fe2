.DEFAULT_GOAL := help
.DELETE_ON_ERROR:
SHELL := bash

PYTHON ?= python3
UV := .venv/uv/bin/uv
ML := .venv/ml/bin
AIRFLOW := .venv/airflow/bin
PACKAGE := pyproject.toml $(shell find babyweight -name '*.py' -o -name '*.html')
PORT ?= 8080

# Trust the system's certificates, as pip does behind a company proxy.
export UV_SYSTEM_CERTS := 1

AIRFLOW_ENV := \
	PATH="$(CURDIR)/$(AIRFLOW):$$PATH" \
	AIRFLOW_HOME="$${AIRFLOW_HOME:-$(CURDIR)/.airflow}" \
	AIRFLOW__CORE__DAGS_FOLDER="$(CURDIR)/dags" \
	AIRFLOW__CORE__PLUGINS_FOLDER="$(CURDIR)/plugins" \
	AIRFLOW__CORE__LOAD_EXAMPLES=false \
	AIRFLOW__API__BASE_URL="http://127.0.0.1:$(PORT)" \
	BABYWEIGHT_PYTHON="$(CURDIR)/$(ML)/python"

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.* ## \(.*\)/\1|\2/p' Makefile | awk -F'|' '{printf "%-14s %s\n", $$1, $$2}'

# Environments

$(UV):
	$(PYTHON) -m venv .venv/uv
	.venv/uv/bin/pip install --quiet uv

# Without bytecode, importing TensorFlow takes three times as long.
define sync
	@echo "Installing $(@D)" >&2
	@$(UV) venv --quiet --allow-existing --python 3.11 $(@D)
	@$(UV) pip sync --quiet --compile-bytecode --python $(@D) $(filter %.txt,$^)
endef

.venv/ml/ready: docker/ml.txt requirements/dev.txt pyproject.toml | $(UV)
	$(sync)
	@$(UV) pip install --quiet --python $(@D) --no-deps --editable .
	@touch $@

.venv/airflow/ready: requirements.txt pyproject.toml | $(UV)
	$(sync)
	@$(UV) pip install --quiet --python $(@D) --no-deps --editable .
	@touch $@

# What each image holds, and nothing else. The cloud tests run their jobs in these.
.PRECIOUS: .venv/image-%/synced
.venv/image-%/synced: docker/%.txt | $(UV)
	$(sync)
	@$(UV) pip check --quiet --python $(@D)
	@touch $@

.venv/image-%/ready: .venv/image-%/synced $(PACKAGE)
	@rm -rf build/lib
	@$(UV) pip install --quiet --python $(@D) --no-deps --reinstall .
	@touch $@

install: .venv/ml/ready .venv/airflow/ready ## Build the ML and Airflow environments

image-environments: .venv/image-ml/ready .venv/image-serving/ready

COMPILE := $(UV) pip compile --quiet --no-header --no-annotate --python-version 3.11 $(UPGRADE)
lock: | $(UV) ## Pin the dependencies again (UPGRADE=--upgrade moves them forward)
	$(COMPILE) pyproject.toml -o docker/ml.txt
	$(COMPILE) requirements/serving.in -c docker/ml.txt -o docker/serving.txt
	$(COMPILE) --group dev -c docker/ml.txt -o requirements/dev.txt
	$(COMPILE) requirements/airflow.in -o requirements.txt

# On this machine

run: export BABYWEIGHT_SOURCE := $(or $(SOURCE),$(BABYWEIGHT_SOURCE))
run: export BABYWEIGHT_FORCE := $(or $(FORCE),$(BABYWEIGHT_FORCE))
run: install ## Run the DAG once, and print the outcome and a prediction (SOURCE=file, FORCE=1)
	@$(AIRFLOW_ENV) $(AIRFLOW)/python scripts/run_dag.py
	@echo; $(ML)/babyweight status; echo
	@cat docs/example.csv; echo; $(ML)/babyweight predict docs/example.csv --interval 0.8

ui: install ## Start Airflow on http://127.0.0.1:8080 (PORT=...)
	@$(AIRFLOW_ENV) AIRFLOW__API__PORT=$(PORT) exec scripts/start_ui.sh

bench: install ## Measure speed and accuracy against the peers (ONLY="preprocess train")
	$(ML)/python -m benchmarks.run $(ONLY)

# Checks

lint: install ## Run ruff on all code, and mypy on the source
	$(ML)/ruff check .
	$(ML)/ruff format --check .
	$(ML)/mypy babyweight benchmarks docker
	$(ML)/mypy --python-executable $(AIRFLOW)/python --cache-dir .mypy_cache/airflow dags plugins scripts

# Three processes keep two cores busy, since many tests wait for a job or a server.
PYTEST := $(ML)/pytest --numprocesses 3 --dist loadfile -rfEs

test: install image-environments ## Run the tests, those of test-cloud included
	$(PYTEST)

QUICK := test_architecture.py test_settings.py data sources dags/test_bundle.py drafting/test_init.py \
	feed/test_arrivals.py feed/test_anomalies.py training \
	evaluation/test_evaluate.py evaluation/test_validate.py scoring/test_rows.py \
	scoring/test_outputs.py monitoring/test_inputs.py monitoring/test_source.py \
	runs/test_stored_formats.py release/test_gate.py release/test_canary.py release/test_report.py \
	release/test_data_checks.py release/test_keep_runs.py evaluation/test_compatibility.py \
	runs/test_ledger.py

test-quick: install ## Run the tests of the data, the model and the gate, in under two minutes
	$(PYTEST) $(addprefix tests/,$(QUICK)) -k "not gcp"

test-cloud: install image-environments ## Run the DAG against loopback fakes of Google Cloud
	$(PYTEST) tests/cloud tests/fakes

test-ui: install ## Drive Airflow's UI in a browser (needs chromium and pdftotext)
	$(ML)/pytest -m browser tests/browser

test-install: .venv/ml/ready ## Install with plain pip from a wheel and from git, and run each
	$(ML)/pytest -m packaging tests/test_install.py

check-infra: ## Validate and test infra/ (TERRAFORM=terraform if you do not use OpenTofu)
	$(or $(TERRAFORM),tofu) -chdir=infra fmt -check
	$(or $(TERRAFORM),tofu) -chdir=infra init -backend=false -input=false $(INIT_OPTIONS) >/dev/null
	$(or $(TERRAFORM),tofu) -chdir=infra validate
	$(or $(TERRAFORM),tofu) -chdir=infra test

# Google Cloud

images: .venv/ml/ready ## Build and push both images with Cloud Build
	$(ML)/python scripts/build_images.py

trial-cloud: .venv/ml/ready ## Try the project with two small runs and a rollback, which are billed
	$(ML)/python scripts/trial_cloud.py

# Google wants libraries in dags/, but only plugins/ reaches the web server, so both get the
# packages. The pattern matches every name under either of Airflow's syntaxes.
BUNDLE ?= build/composer
PACKAGES := babyweight babyweight_airflow
bundle: ## Put what Composer needs in build/composer
	rm -rf "$(BUNDLE)/dags" "$(BUNDLE)/plugins"
	mkdir -p "$(BUNDLE)/plugins"
	tar -ch --exclude=__pycache__ --exclude=.babyweight dags plugins | tar -x -C "$(BUNDLE)"
	tar -c --exclude=__pycache__ babyweight | tar -x -C "$(BUNDLE)/plugins"
	tar -c --exclude=__pycache__ docker | tar -x -C "$(BUNDLE)/plugins/babyweight"
	-git describe --always --dirty --abbrev=40 --exclude='*' > "$(BUNDLE)/plugins/babyweight/COMMIT"
	tar -c -C "$(BUNDLE)/plugins" $(PACKAGES) | tar -x -C "$(BUNDLE)/dags"
	for package in plugins/babyweight $(addprefix dags/,$(PACKAGES)); do \
		echo '[a-zA-Z0-9_]*' > "$(BUNDLE)/$$package/.airflowignore"; \
	done

# The packages go first, so that a DAG never arrives before the code that it imports.
upload: bundle ## Copy the bundle to Composer (COMPOSER_BUCKET=gs://...)
	$(if $(COMPOSER_BUCKET),,$(error Give COMPOSER_BUCKET=gs://..., the environment's bucket))
	for package in $(addprefix dags/,$(PACKAGES)) $(addprefix plugins/,$(PACKAGES)); do \
		gcloud storage rsync --recursive --delete-unmatched-destination-objects \
			"$(BUNDLE)/$$package" "$(COMPOSER_BUCKET)/$$package" || exit; \
	done
	gcloud storage rsync --recursive "$(BUNDLE)/dags" "$(COMPOSER_BUCKET)/dags"

.PHONY: help install image-environments lock run ui bench lint test test-quick test-cloud \
	test-ui test-install check-infra images trial-cloud bundle upload
