# Gates each pull request against the commit that it would merge into.
# Copy this file to .github/workflows/ and set the three values under `env`.
name: Search gate

on: pull_request

permissions:
  contents: read

env:
  # Where to install tiebreak from, as arguments of `cargo install`: for example
  # `--git URL --rev COMMIT tiebreak`. As it stands, it suits tiebreak's own repository.
  TIEBREAK_SOURCE: --path .
  # Builds your engine. It runs in the root of each of the two revisions.
  BUILD: cargo build --release --locked
  # Starts your engine, speaking the exec: protocol, from the same place.
  EXEC: target/release/tiebreak worker

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          # The merge commit and its first parent, which is the baseline.
          fetch-depth: 2
          persist-credentials: false

      - name: Install tiebreak
        run: xargs cargo install --locked <<< "$TIEBREAK_SOURCE"

      - name: Gate
        run: tiebreak gate http_logs --against HEAD^1 --build "$BUILD" --exec "$EXEC" --out gate

      - name: Show the summary
        if: ${{ !cancelled() && hashFiles('gate/summary.md') != '' }}
        run: cat gate/summary.md >> "$GITHUB_STEP_SUMMARY"

      - name: Keep the report, the run file and the JUnit file
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: tiebreak-gate
          path: gate
