#!/bin/sh
# Checksums the Go toolchain's source, one job per package, and compares the
# result with that of the plain tool. `make run` runs this.
#
# The log goes to muster's usual data folder, so `muster status` finds it.
# Arguments are package patterns for `go list`; the default is std.
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

sum=sha256sum
command -v $sum >/dev/null || sum="shasum -a 256"

cd "$(go env GOROOT)/src"
go list -e -f '{{if .GoFiles}}{{.ImportPath}}{{end}}' "${@:-std}" >"$work/packages"

# Each job finds its line of the file in MUSTER_ITEM.
muster run --name checksum --keep-order --each-line "$work/packages" \
	-- sh -c "$sum \"\$MUSTER_ITEM\"/*.go" >"$work/by-muster"

while read -r package; do $sum "$package"/*.go; done <"$work/packages" >"$work/plain"
cmp "$work/by-muster" "$work/plain"
echo "$(($(wc -l <"$work/plain"))) files in $(($(wc -l <"$work/packages"))) packages: every checksum equals that of plain $sum."
echo "Next: bin/muster status, bin/muster logs 1, bin/muster events --job 1, bin/muster replay --verify"
