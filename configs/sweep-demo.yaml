# A sweep that needs no key and no download. Run it with: bfi-adapt run --config FILE
# Paths are relative to this file.
out: ../scratch/demo

defaults:
  seed: 1

models:
  - {name: noise, model: sim/noise}
  - {name: drift, model: sim/drift}
  - {name: priors, model: sim/priors}
