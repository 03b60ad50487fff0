name: CI
on:
  pull_request:
  push:
    branches: [main]
  workflow_call:
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v6
        with: {persist-credentials: false}
      - run: rustup default "$(hack/release.sh rust-version)"
      - run: .ci/run
