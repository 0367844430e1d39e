name: CI

on: [push, pull_request]

permissions:
  contents: read

env:
  CARGO_INCREMENTAL: 0
  CARGO_PROFILE_DEV_DEBUG: 0
  # The tests of compile errors hold this version's wording.
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - uses: taiki-e/install-action@nextest
      - name: Install what the tests use
        run: |
          sudo apt-get update
          sudo apt-get install --yes --no-install-recommends docker-registry libmariadb-dev libpq-dev libssl-dev passt tini uidmap
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      # Some tests become other users, which takes root. Without `CI`, a backend that this runner
      # lacks is listed as skipped.
      - name: Test with the official images
        run: sudo --preserve-env env --unset=CI PATH="$PATH" HOME="$HOME" cargo xtask test --official

  build:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install ${{ env.RUSTUP_TOOLCHAIN }} --profile minimal
      - run: cargo build --locked --package rightsize --all-features
      - run: cargo test --locked --package quickstart
