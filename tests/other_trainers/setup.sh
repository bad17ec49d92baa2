#!/usr/bin/env bash
# Installs verifiers for the tests, into .venv/verifiers. It needs openai 2 where the lock has 3, so it gets an
# environment of its own, which borrows all else from .venv.
set -euo pipefail
cd "$(dirname "$0")/../.."

packages='import sysconfig; print(sysconfig.get_path("purelib"))'
.venv/bin/python -m venv --without-pip .venv/verifiers
echo "import site; site.addsitedir('$(.venv/bin/python -c "$packages")')" \
    >"$(.venv/verifiers/bin/python -c "$packages")/borrowed.pth"
sed 's/^openai==.*/openai==2.54.0/' requirements.lock >.venv/verifiers/requirements.lock
.venv/verifiers/bin/python -m pip install --quiet --constraint .venv/verifiers/requirements.lock verifiers
