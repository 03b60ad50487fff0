#!/usr/bin/env bash
# Fuzzes the FieldsV1, path and journal parsers, each for the given seconds (default 180). Not part of CI.
# Needs `cargo install cargo-fuzz` and a C++ compiler. Keep any input that fails as a unit test.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
crate=$root/target/fuzz
targets=(fields path journal)

mkdir -p "$crate"/corpus/{fields,path,journal}
cp "$root/Cargo.lock" "$crate/"
cat >"$crate/Cargo.toml" <<TOML
[package]
name = "ssa-migrator-fuzz"
edition = "2024"
metadata = { cargo-fuzz = true }

[workspace]

[dependencies]
libfuzzer-sys = "0.4"
ssa-migrator = { path = "$root" }
TOML
for target in "${targets[@]}"; do
  printf '\n[[bin]]\nname = "%s"\npath = "%s.rs"\n' "$target" "$target" >>"$crate/Cargo.toml"
  echo "#![no_main] libfuzzer_sys::fuzz_target!(|data: &[u8]| ssa_migrator::fuzzing::$target(data));" >"$crate/$target.rs"
done
echo '{"f:a":{".":{},"k:{\"b\":1.5,\"c\":\"<\"}":{"v:[true,null]":{},"i:2":{}}}}' >"$crate/corpus/fields/seed"
printf '%s' '.a[b="c","d e"=1][*][="f"]["g.h"][2]' >"$crate/corpus/path/seed"
cp "$root/tests/data/journal-v1.json" "$crate/corpus/journal/seed"

cd "$root"
for target in "${targets[@]}"; do
  # The code has no `unsafe` for a sanitizer to check, and without one stable Rust will do.
  cargo fuzz run --dev --fuzz-dir "$crate" --sanitizer none "$target" -- -max_total_time="${1:-180}" -timeout=10
done
