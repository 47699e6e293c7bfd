# Sourced from the repository's root: installs the peers under target/ once, and puts them on PATH.
venv="${CARGO_TARGET_DIR:-$PWD/target}/peers"

if ! cmp -s tests/peers/requirements.txt "$venv/requirements.txt"; then
    python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check -r tests/peers/requirements.txt
    cp tests/peers/requirements.txt "$venv/requirements.txt"
fi

export PATH="$venv/bin:$PATH" PYTHONDONTWRITEBYTECODE=1
