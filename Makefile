# Every target builds the environment it needs, under .conda/, with micromamba, mamba or conda.
STACK ?= current
CONDA ?= $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
PREFIX := $(CURDIR)/.conda/$(STACK)
PYTHON := "$(PREFIX)/bin/python"
READY := .conda/$(STACK)/.ready

SPEC_current := environment.yml
SPEC_upstream := environment-upstream.yml
SPEC_latest := environment-latest.yml
PIP_current := -e '.[detectron2,mmseg,onnx,test,lint]'
PIP_upstream := -e '.[detectron2,onnx,test]' mmsegmentation==1.2.2 ftfy regex \
	'opencv-python-headless<4.12' 'numpy<2'
PIP_latest := -e '.[detectron2,mmseg,onnx,test]'

.PHONY: env demo test lint
env: $(READY)

$(READY): $(SPEC_$(STACK)) pyproject.toml
	@test -n "$(SPEC_$(STACK))" || { echo "STACK must be current, upstream or latest." >&2; exit 1; }
	@test -n "$(CONDA)" || { echo "Install micromamba, mamba or conda first." >&2; exit 1; }
	test -x $(PYTHON) || CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true \
		"$(CONDA)" env create --quiet --prefix "$(PREFIX)" --file $(SPEC_$(STACK))
	$(PYTHON) -m pip install --quiet $(PIP_$(STACK))
	touch $@

demo: env
	$(PYTHON) tools/demo.py output/demo

test: env
	OMP_NUM_THREADS=1 $(PYTHON) -m pytest --numprocesses 2 $(TESTS)

lint: env
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy
	"$(PREFIX)/bin/lint-imports"
