# Scores a pull request's runs with the base branch's code. Of the pull request it fetches only
# results/, reads that as data, and has no secret to lose.
name: Submission

on:
  pull_request:
    paths: ["results/**"]

permissions:
  contents: read

jobs:
  rescore:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v6
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          persist-credentials: false
      - uses: actions/checkout@v6
        with:
          path: scratch/submitted
          sparse-checkout: /results/
          sparse-checkout-cone-mode: false
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make --silent rescore >> "$GITHUB_STEP_SUMMARY"
        env:
          RUNS: scratch/submitted/results
