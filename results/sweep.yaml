# The measured runs in this folder. To make them anew, with no key:
#     bfi-adapt run --config results/sweep.yaml --out scratch/again
out: .

defaults:
  ask: probability
  max_tokens: 80

models:
  - name: smollm2-360m
    model: hf/HuggingFaceTB/SmolLM2-360M-Instruct

  - name: smollm2-1.7b-pilot
    model: hf/HuggingFaceTB/SmolLM2-1.7B-Instruct
    pilot: true
    events: promotion

  - name: smollm2-360m-validation
    model: hf/HuggingFaceTB/SmolLM2-360M-Instruct
    pilot: true
    events: [promotion, chronic_illness]
    conditions: all

  - &agents
    name: smollm2-360m-prompted
    model: hf/HuggingFaceTB/SmolLM2-360M-Instruct
    pilot: true
    events: [promotion, chronic_illness]
    max_tokens: 40
    turns: 8
  - {<<: *agents, name: smollm2-360m-jpaf, agent: jpaf}
  - {<<: *agents, name: smollm2-360m-drift, agent: drift}
