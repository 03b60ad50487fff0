#!/usr/bin/env bash
# Draws what the demo's `diff` prints, in its colours, as an SVG on standard output. Usage: picture.sh BINARY
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

CLICOLOR_FORCE=1 "$here/demo.sh" "$1" | awk '
  /^\$ ssa-migrator diff / { inside = 1 }
  /^# / { inside = 0 }
  inside { lines[++count] = $0 }

  # Each line of the output has one style.
  function style(line,    attributes) {
    if (line ~ /\033\[31m/) attributes = " fill=\"#ff7b72\""
    if (line ~ /\033\[32m/) attributes = " fill=\"#7ee787\""
    if (line ~ /\033\[33m/) attributes = " fill=\"#e3b341\""
    if (line ~ /\033\[2m/) attributes = " fill=\"#8b949e\""
    if (line ~ /\033\[1m/) attributes = attributes " font-weight=\"bold\""
    return attributes
  }

  END {
    while (lines[count] == "") count--
    print "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 1000 " count * 21 + 28 "\" xml:space=\"preserve\""
    print "     font-family=\"ui-monospace, Menlo, Consolas, monospace\" font-size=\"14\" fill=\"#e6edf3\">"
    print "<rect width=\"100%\" height=\"100%\" rx=\"8\" fill=\"#0d1117\"/>"
    for (row = 1; row <= count; row++) {
      text = lines[row]
      gsub(/\033\[[0-9;]*m/, "", text)
      gsub(/&/, "\\&amp;", text)
      gsub(/</, "\\&lt;", text)
      print "<text x=\"16\" y=\"" row * 21 + 8 "\" style=\"white-space: pre\"" style(lines[row]) ">" text "</text>"
    }
    print "</svg>"
  }
'
