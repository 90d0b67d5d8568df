# shellcheck shell=bash
# Sourced by the project's scripts.

# Outside the checkout, so that every clone shares the environments and the linters' caches.
export MODELC_CACHE=${MODELC_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/modelc}

say() { printf '==> %s\n' "$*" >&2; }
have() { command -v "$1" >/dev/null; }
sha256_of() { sha256sum <"$1" | cut -d' ' -f1; }

die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}
