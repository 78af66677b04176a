#!/bin/sh
# Makes a suite from a repository's history, and checks it with two stand-ins for an agent:
# one applies the real commit and must pass every case, and one changes nothing and must fail every case.
#
#   scripts/check-cases.sh REPOSITORY COMMIT --test COMMAND [other flags of `vernier cases`]
#
# It works in a clone, and needs vernier on the PATH.
set -eu
repository=$1 commit=$2
shift 2
work=$(mktemp -d)
trap 'chmod -R u+w "$work"; rm -rf "$work"' EXIT
export CLONE="$work/clone" VERNIER_HOME="$work/home"
git clone --quiet "$repository" "$CLONE"
cd "$CLONE"
git checkout --quiet --detach "$commit"

# A case's id is that of its commit, and the first record of a trial names its case.
cat >"$work/apply.sh" <<'END'
id=$(sed -n '1s/.*"case":"\([0-9a-f]*\)".*/\1/p' "$VERNIER_RUN_DIR/journal.jsonl")
git -C "$CLONE" diff --binary "$id^" "$id" | git apply
END
cat >vernier.config.json <<END
{"executors": {
  "real-commit": {"type": "command", "command": ["sh", "$work/apply.sh"]},
  "no-change": {"type": "command", "command": ["true"]}
}}
END

vernier cases "$@" -o "$work/history.eval.yaml"
vernier eval "$work/history.eval.yaml" --variant none= --executor real-commit,no-change --trials 1 --quiet \
  --csv - >"$work/report.csv"
awk -F, 'NR > 1 { print $2 " passed " $4 " of " $3; if ($4 != ($2 == "real-commit" ? $3 : 0)) wrong = 1 }
  END { exit wrong }' "$work/report.csv"
