# shellcheck shell=bash
# Sourced by every script: settles the paths, and changes to the repository.

# A relative path in the environment starts where the caller is.
absolute() {
  case $1 in
    /*) printf '%s\n' "$1" ;;
    *) printf '%s\n' "$PWD/$1" ;;
  esac
}

fail() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

has() {
  command -v "$1" > /dev/null
}

require_cargo() {
  has cargo || fail "cargo is not on PATH; install Rust first"
}

# Builds the given targets as the tests will need them. Cargo turns on the features of
# dev-dependencies only when an example or a test is among the targets, so without --examples most
# dependencies, the AWS SDK among them, would be compiled once here and again for the tests.
build_debug() {
  cargo build "${selection[@]}" --examples "$@"
}

# Leaves its path in PRAVO_RELEASE_BINARY, and builds nothing if that already names one.
build_release_binary() {
  if [[ -z ${PRAVO_RELEASE_BINARY:-} ]]; then
    cargo build --locked --release --bin pravo
    export PRAVO_RELEASE_BINARY=${CARGO_TARGET_DIR:-$PWD/target}/release/pravo
  fi
  [[ -x $PRAVO_RELEASE_BINARY ]] || fail "PRAVO_RELEASE_BINARY: $PRAVO_RELEASE_BINARY is not a program"
}

# Debug builds all select the same packages and features, so that they share their dependencies.
selection=(--locked --workspace)
if [[ -n ${PRAVO_CARGO_FEATURES:-} ]]; then
  selection+=(--features "$PRAVO_CARGO_FEATURES")
fi

repository=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd)
PRAVO_TOOLS=$(absolute "${PRAVO_TOOLS:-$repository/.tools}")
export PRAVO_TOOLS
if [[ -n ${CARGO_TARGET_DIR:-} ]]; then
  CARGO_TARGET_DIR=$(absolute "$CARGO_TARGET_DIR")
fi
if [[ -n ${PRAVO_RELEASE_BINARY:-} ]]; then
  PRAVO_RELEASE_BINARY=$(absolute "$PRAVO_RELEASE_BINARY")
fi
cd "$repository" || exit
