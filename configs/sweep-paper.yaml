# The 14 models of Wang et al. (2026). The paper names models, not hosts, so the routes are ours.
# Providers retire names; check each, and see the price first:
#     bfi-adapt run --config configs/sweep-paper.yaml --dry-run
# A model whose key is missing is reported, and the others run.
out: ../results

models:
  - model: openai/gpt-5.3-chat-latest
    allow_deviation: true  # it takes neither a temperature nor a switch for reasoning
  - model: openai/gpt-4.1-mini
  - model: anthropic/claude-sonnet-4-6
  - model: anthropic/claude-haiku-4-5
  - model: gemini/gemini-3-flash-preview
    allow_deviation: true  # its thinking can be made minimal, but not switched off
  - model: deepseek/deepseek-v4-pro
  - model: volcengine/doubao-seed-2-0-pro-260215
  - model: xiaomi_mimo/mimo-v2.5-pro
    params:
      extra_body: {thinking: {type: disabled}}
  - model: dashscope/qwen3-235b-a22b
  - model: zai/glm-4.6
  - model: moonshot/kimi-k2-0905-preview

  # Open weights, each behind a server of your own, such as vLLM.
  - {model: server/Qwen/Qwen3.5-9B, api_base: "http://127.0.0.1:8001/v1"}
  - {model: server/Qwen/Qwen2.5-14B-Instruct, api_base: "http://127.0.0.1:8002/v1"}
  - {model: server/internlm/internlm3-8b-instruct, api_base: "http://127.0.0.1:8003/v1"}
