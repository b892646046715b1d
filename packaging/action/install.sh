#!/usr/bin/env bash
# Puts tenure on the PATH: the release that the action's tag names, or else a build of its source.
set -euo pipefail

command -v tenure > /dev/null && exit
prefix=$RUNNER_TEMP/tenure
mkdir -p "$prefix/bin"
echo "$prefix/bin" >> "$GITHUB_PATH"

case $RUNNER_OS-$RUNNER_ARCH in
  Linux-X64) target=x86_64-unknown-linux-musl ;;
  Linux-ARM64) target=aarch64-unknown-linux-musl ;;
  macOS-X64) target=x86_64-apple-darwin ;;
  macOS-ARM64) target=aarch64-apple-darwin ;;
  Windows-X64) target=x86_64-pc-windows-msvc ;;
  *) target= ;;
esac

if [[ -n $target && $ACTION_REF =~ ^v[0-9]+\.[0-9]+\.[0-9]+ ]]; then
  archive=tenure-$target.tar.gz
  cd "$prefix/bin"
  gh release download "$ACTION_REF" --repo "$ACTION_REPOSITORY" --pattern "$archive" --pattern SHA256SUMS
  if command -v sha256sum > /dev/null; then checker=(sha256sum); else checker=(shasum -a 256); fi
  grep -F "$archive" SHA256SUMS | "${checker[@]}" -c -
  tar -xzf "$archive"
else
  # Not in the checkout, whose own Cargo settings are a pull request's to choose.
  cd "$GITHUB_ACTION_PATH"
  cargo install --locked --path crates/tenure --root "$prefix"
fi
