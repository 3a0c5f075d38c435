# Copy to .github/workflows/ in the repository that holds millrace.yaml and has millrace among its dependencies.
# The catalog's `prod` reads KAFKA_BOOTSTRAP, KAFKA_USERNAME and KAFKA_PASSWORD.
name: Kafka

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

env:
  MILLRACE_ENV: prod
  KAFKA_BOOTSTRAP: ${{ vars.KAFKA_BOOTSTRAP }}

defaults:
  run:
    # Named, the shell runs with pipefail.
    shell: bash

jobs:
  plan:
    # A pull request can change the catalog and this file, so it gets an account that may only describe.
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: npm ci
      - name: Check
        run: npx millrace check --format github .
      - name: Plan
        # Pull requests from forks get no secrets.
        if: github.event.pull_request.head.repo.full_name == github.repository
        env:
          KAFKA_USERNAME: ${{ vars.KAFKA_PLANNER }}
          KAFKA_PASSWORD: ${{ secrets.KAFKA_PLANNER_PASSWORD }}
        run: |
          status=0
          npx millrace plan --prune | tee plan.txt || status=$?
          sed 's/^/    /' plan.txt >> "$GITHUB_STEP_SUMMARY"
          # 2 only says that there are changes. 1 is an error, or a change that is blocked.
          [[ $status == [02] ]]

  apply:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    # Keep the deployer's password in this environment, and limit the environment to the main branch.
    environment: prod
    # One run at a time, and none is cut off midway.
    concurrency:
      group: kafka-prod
      cancel-in-progress: false
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: npm ci
      - name: Apply
        env:
          KAFKA_USERNAME: ${{ vars.KAFKA_DEPLOYER }}
          KAFKA_PASSWORD: ${{ secrets.KAFKA_DEPLOYER_PASSWORD }}
        run: npx millrace apply --yes --prune
