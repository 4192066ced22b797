# What the scripts in this folder share. Each of them starts from a bare Debian machine.
set -euo pipefail
cd "$(dirname "$0")/.."
unset PYTHONDONTWRITEBYTECODE  # or each process that a test starts would compile torch anew
tools="${XDG_CACHE_HOME:-$HOME/.cache}/mercury-playground"

install() {
    local sudo=()
    ((EUID == 0)) || sudo=(sudo)
    "${sudo[@]}" apt-get update -qq
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$@" >/dev/null
}

# from_conda_forge FOLDER ARGUMENTS...
from_conda_forge() {
    command -v micromamba >/dev/null || { echo "Install micromamba first." >&2; exit 1; }
    micromamba create -q -y -c conda-forge -p "$@"
}

command -v make >/dev/null || install make
python3 -c 'import ensurepip' 2>/dev/null || install python3-venv
