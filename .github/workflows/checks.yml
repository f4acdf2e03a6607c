name: Checks

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      matrix:
        llvm: [19, 22]
    env:
      BRINK_LLVM: ${{ matrix.llvm }}
    container:
      image: rust:1.95-bookworm
      # The tests look for leftover processes, which need an init to collect them.
      options: --init --shm-size 2g
    steps:
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: rustup component add clippy rustfmt
      - run: .ci/run
