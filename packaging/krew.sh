#!/bin/sh
# Prints the krew manifest of a release. Run it beside the release's archives.
# Usage: krew.sh REPOSITORY_URL TAG
set -eu
repository=$1 tag=$2

cat << END
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: tenure
spec:
  version: $tag
  homepage: $repository
  shortDescription: Show who owns each object and field
  description: |
    Says who owns every object and field across Terraform, Helm and Argo CD,
    finds conflicts between them and explains drift.
  platforms:
END

while read -r os arch target program; do
  archive=tenure-$target.tar.gz
  sum=$(sha256sum "$archive")
  cat << END
    - selector:
        matchLabels: {os: $os, arch: $arch}
      uri: $repository/releases/download/$tag/$archive
      sha256: ${sum%% *}
      bin: $program
END
done << END
linux amd64 x86_64-unknown-linux-musl tenure
linux arm64 aarch64-unknown-linux-musl tenure
darwin amd64 x86_64-apple-darwin tenure
darwin arm64 aarch64-apple-darwin tenure
windows amd64 x86_64-pc-windows-msvc tenure.exe
END
