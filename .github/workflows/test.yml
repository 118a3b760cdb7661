# Linux runs all of .ci/run. The other two run the suite on the very addons that are shipped, which Linux cross-compiles.
name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run

  addons:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - uses: mamba-org/setup-micromamba@v2
      - run: node scripts/prebuild.js
        env:
          UVEC_PREBUILDS: darwin-arm64,darwin-x64,win32-x64
      - uses: actions/upload-artifact@v4
        with:
          name: prebuilds
          path: prebuilds
          if-no-files-found: error

  others:
    needs: addons
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: macos-15, target: darwin-arm64, node: 24 }
          - { os: macos-15-intel, target: darwin-x64, node: 24 }
          - { os: windows-2025, target: win32-x64, node: 22 }
          - { os: windows-2025, target: win32-x64, node: 24 }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: ${{ matrix.node }}
          check-latest: true
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - uses: actions/download-artifact@v4
        with:
          name: prebuilds
          path: prebuilds
      - run: python -m pip install numpy safetensors
      - run: mkdir -p build/Release && cp prebuilds/${{ matrix.target }}/uvec.node build/Release/
      - run: node scripts/setup.js --typescript-only
      - run: node dist/cli/main.js info
      - run: npx vitest run
      - run: node dist/cli/main.js stress --seconds=30 --seed=1 --kill=2 --faults=0.01
