# Builds and tests the packages for each system. A tag also attaches them to a draft release.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  linux:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    # The oldest system that builds it gives the wheel that installs on the most.
    container: debian:12
    timeout-minutes: 90
    steps:
      - run: apt-get update && apt-get install --yes --no-install-recommends ca-certificates git python3-venv dpkg-dev file
      - uses: actions/checkout@v4
      - run: tools/check
      - run: tools/ci/check-python "$(tools/package/wheel dist)"
      - run: cpack --config build/CPackConfig.cmake -B build && cp build/*.deb dist
      - uses: actions/upload-artifact@v4
        with:
          name: package-${{ matrix.runner }}
          path: dist/
          if-no-files-found: error

  macos:
    runs-on: macos-15
    timeout-minutes: 120
    env:
      MACOSX_DEPLOYMENT_TARGET: "15.0" # that of Homebrew's libraries here
    steps:
      - uses: actions/checkout@v4
      - run: tools/check
      - run: tools/package/macos dist
      - run: tools/ci/check-python dist/*.whl
      - name: Install from the formula
        run: |
          git checkout -B main
          git fetch --unshallow || true
          brew tap waste-pipe/local "$PWD"
          brew trust --formula waste-pipe/local/waste-pipe || true # Homebrew 6 and later
          brew install --HEAD waste-pipe/local/waste-pipe
          brew test waste-pipe/local/waste-pipe
      - uses: actions/upload-artifact@v4
        with:
          name: package-macos
          path: dist/
          if-no-files-found: error

  windows-build:
    runs-on: ubuntu-24.04
    container: debian:12
    timeout-minutes: 120
    steps:
      - run: apt-get update && apt-get install --yes --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: tools/ci/check-windows all
      - name: Gather the tests, with the folder where they look for their data
        run: |
          mkdir windows-tests
          cp build/windows/native/*.dll build/windows/tests/*/test_*.exe windows-tests
          echo "$PWD/tests" >windows-tests/folder.txt
      - uses: actions/upload-artifact@v4
        with:
          name: package-windows
          path: build/windows/dist/
          if-no-files-found: error
      - uses: actions/upload-artifact@v4
        with:
          name: windows-tests
          path: windows-tests/
          if-no-files-found: error

  windows:
    needs: windows-build
    runs-on: windows-2022
    timeout-minutes: 60
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          pattern: "*windows*"
      - name: Run the tests on Windows itself
        run: |
          folder=$(cygpath "${GITHUB_WORKSPACE:0:2}$(<windows-tests/folder.txt)")
          mkdir -p "$folder"
          cp -r tests/data "$folder"
          for program in windows-tests/test_*.exe; do "$program" '~[conformance]'; done
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Answer from the zip and from the wheel
        run: |
          python -m zipfile --extract package-windows/*.zip unpacked
          mv unpacked/* zip
          zip/waste-pipe.exe synth tools/examples/small-moe.json noise.waste
          zip/waste-pipe.exe run noise.waste "Name a colour." -n 8 --no-stdin
          python -m pip install package-windows/*.whl
          python tests/windows/use_wheel.py noise.waste

  attach:
    if: github.ref_type == 'tag'
    needs: [linux, macos, windows]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: package-*
          merge-multiple: true
          path: dist
      - name: Make the draft
        working-directory: dist
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sums=$(sha256sum -- *)
          echo "$sums" >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "CHANGELOG.md says what changed." ./*
