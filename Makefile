.PHONY: help bench demo test test-node lint tools

help:
	@echo 'make demo   gate real kubectl deploys on a local control plane'
	@echo 'make test   run every test'
	@echo 'make test-node  run the shipped manifests in pods on a real node (needs root)'
	@echo 'make bench  measure against OPA, regorus and ValidatingAdmissionPolicy'
	@echo 'make lint   run the formatters and linters'
	@echo 'make tools  install the programs that these need into .tools/bin'

bench demo test lint tools:
	@scripts/$@.sh

test-node:
	@scripts/node/check.sh
