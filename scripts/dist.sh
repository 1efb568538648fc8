#!/bin/sh
# Builds release archives, and their checksums, in dist/.
#
#   scripts/dist.sh [OS/ARCH...]
#
# VERSION names the release; the default is what git describes.
set -eu
cd "$(dirname "$0")/.."

version=${VERSION:-$(git describe --tags --always --dirty)}
case $version in
*[!A-Za-z0-9._+-]*)
  echo "VERSION may hold only letters, digits and . _ + -" >&2
  exit 2
  ;;
esac
[ $# -gt 0 ] || set -- linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

rm -rf dist
for target; do
  os=${target%/*} arch=${target#*/}
  name=earshot_${version}_${os}_${arch}
  echo "building $name" >&2
  mkdir -p "dist/$name"
  CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath \
    -ldflags "-s -w -X earshot/internal/version.release=$version" -o "dist/$name/earshot" ./cmd/earshot
  git ls-files README.md CHANGELOG.md AGENTS.md LICENSE NOTICE docs | tar -cf - -T - | tar -xf - -C "dist/$name"
  tar -czf "dist/$name.tar.gz" -C dist "$name"
  rm -r "dist/$name"
done

cd dist
if command -v sha256sum >/dev/null; then
  sha256sum -- *.tar.gz
else
  shasum -a 256 -- *.tar.gz
fi >SHA256SUMS
cat SHA256SUMS
