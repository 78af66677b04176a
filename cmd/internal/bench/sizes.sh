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

# fill prints HEAD, as many ITEMs with JOIN between them as fit in 4 MiB, and TAIL.
# In an item, @ is a name of its own, ^ is the name of the item before, and % is a number of its own.
fill() {
  awk -v head="$1" -v item="$2" -v join="$3" -v tail="$4" 'BEGIN {
    letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789"
    room = 4 * 1024 * 1024 - length(head) - length(tail)
    gsub(/[@^%]/, "|&|", item)
    pieces = split(item, piece, "|")
    printf "%s", head
    for (name = "first"; ; n++) {
      before = name
      name = ""
      for (i = n; i > 0 || length(name) < 3; i = int(i / 63)) name = substr(letters, i % 63 + 1, 1) name
      value["@"] = name; value["^"] = before; value["%"] = n + 0
      text = n ? join : ""
      for (i = 1; i <= pieces; i++) text = text (piece[i] in value ? value[piece[i]] : piece[i])
      if ((room -= length(text)) < 0) break
      printf "%s", text
    }
    printf "%s", tail
  }'
}

# shape measures a loop file of 4 MiB. Its arguments are a name, yaml or json, and those of fill.
# The first step fails, so a run ends as soon as it has started. $SHAPES is a pattern that chooses among the names.
shape() {
  [[ $1 =~ ${SHAPES:-.} ]] || return 0
  project
  fill "${@:3}" >"loops/l.loop.$2"
  measure "$1: doctor" doctor l
  measure "$1: run --dry-run" run l --dry-run
  measure "$1: run" run l -q
}

load() {
  local block='steps:\n- id: first\n  run: exit 1\n' flow='steps: [{id: first,run: exit 1},'
  local json='{"steps":[{"id":"first","run":"exit 1"},'
  shape "block commands" yaml "$block" '- id: @\n  run: x' '\n' ''
  shape "line commands" yaml "$block" '- {id: a%,run: ls}' '\n' ''
  shape "line conditions" yaml "$block" '- {id: a%,run: ls,if: 1>%}' '\n' ''
  shape "flow commands" yaml "$flow" '{id: @,run: x}' , ']'
  shape "flow questions" yaml "$flow" '{id: @,ask: x}' , ']'
  shape "flow references" yaml "$flow" '{id: @,run: x,if: "steps[\047^\047].ok"}' , ']'
  shape "flow schemas" yaml "$flow" '{id: @,run: x,output: {@: string}}' , ']'
  shape "flow defaults" yaml 'defaults: {env: {A: a, B: "${{hint}}"}, contract: [{run: x}], writes: a}\n'"$flow" \
    '{id: @,run: x}' , ']'
  shape "flow checks" yaml "$flow{id: a,run: x,contract: [" '{run: x}' , ']}]'
  shape "flow expressions" yaml "$flow"'{id: a,ask: "' '${{1}}' '' '"}]'
  shape "flow arguments" yaml "$flow{id: a,run: [ls," 1 , ']}]'
  shape "flow items" yaml "$flow{id: a,steps: [{id: b,run: x}],each: {in: [" 1 , ']}}]'
  shape "flow empty keys" yaml "$flow{id: a,steps: [{id: b,run: x}],each: {in: [" '{a,b,c,d,e,f,g,h}' , ']}}]'
  shape "json commands" json "$json" '{"id":%,"run":1}' , ']}'
  shape "json arguments" json "$json"'{"id":"a","run":["ls",' 1 , ']}]}'
  shape "json returns" json "$json"'{"id":"a","run":1}],"returns":[' 1 , ']}'
  shape "json items" json "$json"'{"id":"a","steps":[{"id":"b","run":1}],"each":{"in":[' 1 , ']}}]}'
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
