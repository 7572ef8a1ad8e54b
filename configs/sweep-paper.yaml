# The hosted models of Wang et al. (2026). The paper does not name the providers, so we chose
# them. Its open-weight models are in sweep-paper-open.yaml.
# Check the cost first with a dry run, which also warns about retired models:
#     bfi-adapt run --config FILE --dry-run
# A model whose key is missing is reported, and the others still run.
#
# Three of the paper's 14 models are left out, because their makers no longer serve them:
#     openai/gpt-5.3-chat-latest       retired on 2026-08-10, according to litellm's catalogue
#     moonshot/kimi-k2-0905-preview    reported retired; the catalogue has novita/moonshotai/kimi-k2-0905
#     xiaomi_mimo/mimo-v2.5-pro        reported retired; the catalogue has novita/xiaomimimo/mimo-v2.5-pro
out: ../results
max_cost: 60  # USD, for the whole sweep

models:
  - model: openai/gpt-4.1-mini  # OpenAI retires it on 2027-01-14
  - model: anthropic/claude-sonnet-4-6
  - model: anthropic/claude-haiku-4-5
  - model: gemini/gemini-3-flash-preview
    allow_deviation: true  # its thinking can be made minimal, but not switched off
  - model: deepseek/deepseek-v4-pro
  - model: volcengine/doubao-seed-2-0-pro-260215
  - model: dashscope/qwen3-235b-a22b
    price: [0.7, 2.8]  # an estimate, as the catalogue has no price; use your region's price
  - model: zai/glm-4.6
