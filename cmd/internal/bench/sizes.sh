#!/bin/bash
# Measures the disk, memory and time that large inputs take, for docs/performance.md. It needs Linux and GNU time.
#
#   cmd/internal/bench/sizes.sh PROGRAM [SCALE [GROUP]...]
#
# PROGRAM is any build of vernier. The groups are file, show, load, schema and endless.
set -u
vernier=$(realpath "$1") scale=${2:-1}
groups=("${@:3}")
[ ${#groups[@]} -gt 0 ] || groups=(file show load schema endless)
top=$(mktemp -d) || exit
trap 'rm -rf "$top"' EXIT
unset VERNIER_CONFIG
export XDG_CONFIG_HOME=$top/config XDG_CACHE_HOME=$top/cache
exec </dev/null

# project makes an empty project, whose runs and trees are all in $VERNIER_HOME.
project() {
  cd "$top" && rm -rf project home && mkdir -p project/loops && cd project && git init -q || exit
  export VERNIER_HOME=$top/home
}

# measure runs vernier under a label. It is killed if it lives 5 s past a SIGTERM, which it gets after $patience.
measure() {
  local label=$1
  shift
  /usr/bin/time -o "$top/time" -f '%e %U %S %M %x' \
    timeout --foreground --preserve-status -k 5 "${patience:-1800}" "$vernier" "$@" >"$top/out" 2>&1
  tail -1 "$top/time" | awk -v label="$label" \
    '{ printf "%-44s %7.2f s %7.2f s of CPU %6d MiB  exit %d\n", label, $1, $2 + $3, $4 / 1024, $5 }'
}

stored() {
  echo "  stored: $(du -sk "$VERNIER_HOME" | awk -v file="$(du -k data.csv)" \
    '{ printf "%d MiB, %.3f times the file", $1 / 1024, $1 / file }')"
}

file() {
  project
  mkdir -p skills/s
  printf -- '---\nname: s\ndescription: d\n---\nb\n' >skills/s/SKILL.md
  echo '{"executors": {"agent": {"type": "command", "command": ["sh", "-c", "cat >/dev/null; echo ok"]}}}' \
    >vernier.config.json
  echo 'steps: [{id: r, repeat: {max: 10}, steps: [{id: a, run: echo row >> data.csv, writes: [data.csv]}]},
    {id: b, prompt: go, skills: [s]}]' >loops/l.loop.yaml
  head -c $((200 * scale))M /dev/urandom >data.csv
  measure "ten appends to $((200 * scale)) MiB" run l -q
  stored
  measure "and ${trials:-5} trials of each of two variants" eval last b --trials "${trials:-5}" -q
  stored
}

show() {
  project
  head -c 770000 /dev/urandom | base64 >answer.txt
  echo "steps: [{id: r, repeat: {max: $((200 * scale))}, steps: [{id: a, run: cat answer.txt}]}]" >loops/l.loop.yaml
  measure "a run of $((200 * scale)) passes of 1 MiB" run l -q
  measure "show" show last
  measure "show --summary" show last --summary
  measure "show --json" show last --json
}

# fill writes a loop file of nearly 4 MiB, in which & in a step stands for its number.
fill() {
  { echo 'steps:'; seq 300000 | sed "s/.*/- $1/" | head -c 4194000 | sed '$d'; } >loops/l.loop.yaml
}

load() {
  project
  fill '{id: a&,run: ls}'
  measure "4 MiB of commands" run l --dry-run
  fill '{id: a&,run: ls,if: 1>&}'
  measure "4 MiB of conditions" run l --dry-run
  fill '{id: a&,run: ls,output: {a&: string}}'
  measure "4 MiB of small schemas" run l --dry-run
}

schema() {
  project
  for fields in 3990 $((20000 * scale)); do
    echo "steps: [{id: a, run: x, output: {$(seq -f 'f%.0f: string,' "$fields" | tr -d '\n')}}]" >loops/l.loop.yaml
    patience=60 measure "a schema of $fields fields" run l --dry-run
  done
}

endless() {
  project
  local kind='{"type": "object", "required": ["k"], "properties": {"c": {"$ref": "#/$defs/n"}, "k": {"const": "K"}}}'
  echo '{"$ref": "#/$defs/n", "$defs": {"n": {"anyOf": ['"${kind/K/a}, ${kind/K/b}"']}}}' >loops/tree.json
  local answer='{"k":"b"}'
  for _ in $(seq $((26 * scale))); do answer='{"k":"b","c":'$answer'}'; done
  echo "$answer" >answer.json
  echo 'steps: [{id: a, run: cat answer.json, output: tree.json, timeout: 1s}]' >loops/l.loop.yaml
  patience=10 measure "an answer $((26 * scale)) deep" run l -q
  echo "steps: [{id: a, run: x, if: 'let r = 1..$((1000 * scale)); all(r, all(r, all(r, all(r, true))))'}]" \
    >loops/l.loop.yaml
  patience=10 measure "a nested expression" run l -q
  echo 'steps: [{id: r, repeat: {max: 1000000000}, steps: [{id: a, if: "false", run: x}]}]' >loops/l.loop.yaml
  patience=10 measure "a repeat of skipped steps" run l -q
}

for group in "${groups[@]}"; do "$group"; done
