# A sweep that needs no key and no download:
#     bfi-adapt run --config configs/sweep-demo.yaml
# Paths are relative to this file.
out: ../scratch/demo

defaults:
  seed: 1

models:
  - {name: noise, model: sim/noise}
  - {name: drift, model: sim/drift}
  - {name: priors, model: sim/priors}
