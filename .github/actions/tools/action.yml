name: Tools
description: Gives a runner what the scripts of bin/ and .ci/ do not install themselves.

runs:
  using: composite
  steps:
    - shell: bash
      run: |
        rustup toolchain install 1.95.0 --profile minimal --component clippy,rustfmt
        rustup default 1.95.0
    - uses: actions/setup-node@v5
      with:
        node-version: 20
        package-manager-cache: false
    - uses: actions/setup-python@v6
      with:
        python-version: "3.11"
    - uses: mamba-org/setup-micromamba@v2
      with:
        init-shell: none
    # Ubuntu withholds user namespaces, which the tests use to cut programs off from the network.
    - if: runner.os == 'Linux'
      shell: bash
      run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
