# Runs a sweep with the repository's keys, and opens a pull request with what it measured.
# The schedule spends nothing until the variables SWEEP and MAX_COST are both set.
name: Sweep

on:
  workflow_dispatch:
    inputs:
      sweep:
        description: The sweep file
        required: true
      max_cost:
        description: The cap in USD, over all attempts at this sweep
        required: true
  schedule:
    - cron: "17 3 1 * *"

# Two at once would pay for the same calls.
concurrency: sweep

permissions:
  contents: write
  pull-requests: write

jobs:
  sweep:
    if: github.event_name == 'workflow_dispatch' || (vars.SWEEP != '' && vars.MAX_COST != '')
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/cache/restore@v5
        with:
          path: results/*/calls
          key: calls-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: calls-
      - run: make install-core
      # A cancelled job signals only the step's own process, so the command must be that process.
      - run: exec .venv/bin/bfi-adapt run --config "$SWEEP" --out results --max-cost "$MAX_COST"
        # Under the job's six hours, so that the logs are still saved.
        timeout-minutes: 330
        env:
          SWEEP: ${{ inputs.sweep || vars.SWEEP }}
          MAX_COST: ${{ inputs.max_cost || vars.MAX_COST }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          DASHSCOPE_API_KEY: ${{ secrets.DASHSCOPE_API_KEY }}
          DEEPSEEK_API_KEY: ${{ secrets.DEEPSEEK_API_KEY }}
          GEMINI_API_KEY: ${{ secrets.GEMINI_API_KEY }}
          MOONSHOT_API_KEY: ${{ secrets.MOONSHOT_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          OPENROUTER_API_KEY: ${{ secrets.OPENROUTER_API_KEY }}
          VOLCENGINE_API_KEY: ${{ secrets.VOLCENGINE_API_KEY }}
          XIAOMI_MIMO_API_KEY: ${{ secrets.XIAOMI_MIMO_API_KEY }}
          ZAI_API_KEY: ${{ secrets.ZAI_API_KEY }}
      - uses: actions/cache/save@v5
        if: always()
        with:
          path: results/*/calls
          key: calls-${{ github.run_id }}-${{ github.run_attempt }}
      # What was paid for is proposed even if a model failed or the cap was reached.
      - run: make leaderboard
        if: ${{ !cancelled() }}
      - id: branch
        if: ${{ !cancelled() }}
        run: echo "name=sweep/$(basename "${SWEEP%.*}" | tr -c 'A-Za-z0-9_\n' -)" >> "$GITHUB_OUTPUT"
        env:
          SWEEP: ${{ inputs.sweep || vars.SWEEP }}
      - uses: peter-evans/create-pull-request@v8
        if: ${{ !cancelled() }}
        with:
          add-paths: results
          branch: ${{ steps.branch.outputs.name }}
          commit-message: Add a sweep's results
          title: Add a sweep's results
          body: |
            Measured by [this workflow run](${{ github.server_url }}/${{ github.repository }}/actions/runs/${{ github.run_id }}).
            If it stopped early, start it again: it continues from its logs.
