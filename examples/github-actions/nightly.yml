# Save as .github/workflows/nightly.yml, and allow Actions to create pull requests in the
# repository's settings.
name: Nightly report
on:
  schedule: [{cron: "0 3 * * *"}]
  workflow_dispatch:
permissions:
  contents: write
  pull-requests: write
jobs:
  report:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.12"}
      # Put where your copy of Lazarus is in the repository variable LAZARUS_SOURCE.
      - run: pip install "$SOURCE"
        env: {SOURCE: "${{ vars.LAZARUS_SOURCE }}"}
      - name: Allow the user namespaces that the sandbox needs
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      # It holds the day's spending and the patches that were already made.
      - uses: actions/cache/restore@v4
        with: {path: .lazarus-history, key: lazarus, restore-keys: lazarus-}
      - run: lazarus run --summary "$GITHUB_STEP_SUMMARY" jobs/report.py
        env: {GH_TOKEN: "${{ github.token }}"}
      - uses: actions/cache/save@v4
        if: always()
        with: {path: .lazarus-history, key: "lazarus-${{ github.run_id }}-${{ github.run_attempt }}"}
