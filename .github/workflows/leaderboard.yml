name: Leaderboard

on:
  # Never pull_request_target: this trigger gives a fork's pull request no secrets and a read-only token.
  pull_request:
    paths: [entries/**]
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: leaderboard-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - name: Get the scoring code from the base branch
        uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: base
          persist-credentials: false
      - name: Get the entries from the pull request
        uses: actions/checkout@v4
        with:
          sparse-checkout: /entries/
          sparse-checkout-cone-mode: false
          path: proposed
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version-file: base/.python-version
          cache: pip # keeps the PyBullet that pip compiles
      - run: pip install ./base
      - name: Check every entry on the quick suite
        run: gt-race leaderboard proposed/entries --quick --strict --out preview
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: preview
          path: preview
          retention-days: 14

  score:
    if: github.event_name != 'pull_request' && github.ref == 'refs/heads/main'
    runs-on: ubuntu-latest
    timeout-minutes: 300
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
          cache: pip # keeps the PyBullet that pip compiles
      - run: pip install .
      - name: Keep results between runs # a pull request cannot write to this branch's cache
        uses: actions/cache@v4
        with:
          path: ${{ runner.temp }}/results
          key: leaderboard-${{ github.run_id }}
          restore-keys: leaderboard-
      - name: Score what is new or has changed
        run: gt-race leaderboard entries --cache "$RUNNER_TEMP/results" --out "$RUNNER_TEMP/site"
        env:
          GT_RACE_UNSEEN_SEED: ${{ secrets.GT_RACE_UNSEEN_SEED }}
      - uses: actions/upload-pages-artifact@v3
        with:
          path: ${{ runner.temp }}/site

  publish: # the one job that can write, so it opens no entry
    needs: score
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.pages.outputs.page_url }}
    steps:
      - id: pages
        uses: actions/deploy-pages@v4
