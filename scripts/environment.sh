# Sourced by the other scripts: moves to the checkout and puts an up-to-date .venv on the PATH.

cd "$(dirname "${BASH_SOURCE[0]}")/.."
# The install compiles no library, since most are never imported. The first import must keep its work.
unset PYTHONDONTWRITEBYTECODE

# install_project EXTRAS: the extras as pip takes them, such as "[dev]"; may be empty.
install_project() {
  local python="${PYTHON:-python3}" stamp
  if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
    echo "stream-guard needs Python 3.11 or later. Install it, or name it: PYTHON=python3.12 $0" >&2
    exit 2
  fi
  if ! command -v "${CC:-cc}" >/dev/null; then
    echo "Building stream-guard needs a C compiler. On Debian: sudo apt-get install gcc python3-dev" >&2
    exit 2
  fi
  [ -x .venv/bin/pip ] || "$python" -m venv .venv
  stamp="$PWD $(find pyproject.toml setup.py constraints.txt stream_guard -type f \
    \( -name '*.px[di]' -o -name '*.pyx' -o ! -path 'stream_guard/*' \) | sort | xargs cat | cksum)"
  if [ "$(cat ".venv/installed$1" 2>/dev/null)" != "$stamp" ]; then
    echo "Installing stream-guard into .venv" >&2
    .venv/bin/pip install --quiet --disable-pip-version-check --no-compile --constraint constraints.txt \
      --editable ".$1" >&2
    # An editable install leaves this to the first import, which a read-only or careful Python never saves.
    .venv/bin/python -m compileall -q stream_guard
    echo "$stamp" >".venv/installed$1"
  fi
  export PATH="$PWD/.venv/bin:$PATH"
}
