# The measured runs in this folder. To make them anew, with no key:
#     bfi-adapt run --config results/sweep.yaml --out scratch/again
out: .

models:
  - name: smollm3-3b
    model: hf/HuggingFaceTB/SmolLM3-3B

  - name: smollm3-3b-recovery
    model: hf/HuggingFaceTB/SmolLM3-3B
    study: recovery

  - name: smollm2-360m
    model: hf/HuggingFaceTB/SmolLM2-360M-Instruct
    ask: probability
    max_tokens: 80
