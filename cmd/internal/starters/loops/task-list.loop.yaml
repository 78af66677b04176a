version: 1
summary: Do each open task of a plan, and make one commit for it. A blocked task leaves nothing behind.

input:
  plan:
    type: string
    default: PLAN.md
    description: A committed Markdown file, with a line such as "- [ ] Do this" for each task
  test:
    type: string
    minLength: 1
    description: The command that runs the tests
  pr:
    type: boolean
    default: false
    description: Whether to push the branch to origin and open a pull request with gh

branch: ${{ run.id }}

# Add `usd: 30` or `tokens: 20000000` to cap the cost too.
budget: { time: 10h }

# An agent or a test that prints nothing for this long is taken to hang. Raise it if your tests are quiet for longer.
defaults: { idle: 15m }

steps:
  # One line for each open task outside a code block, such as "12: Do this".
  - id: open
    env: { PLAN: "${{ input.plan }}" }
    allowFailure: true
    run: |
      test -f "$PLAN"
      tr -d '\r' <"$PLAN" | LC_ALL=C awk '
        NR == 1 { sub(/^\357\273\277/, "") }
        /^[ \t]*(```|~~~)/ { fenced = !fenced }
        !fenced && sub(/^[ \t]*([-*+]|[0-9]+[.)])[ \t]+\[ \][ \t]+/, "") && NF { print NR ": " $0 }'

  - id: no-plan
    if: not steps.open.ok
    end: stopped
    reason: ${{ input.plan }} is not in the commit that the run starts from. Commit it, and run the loop again.

  - id: none
    if: steps.open.text == ""
    end: done
    reason: ${{ input.plan }} has no open task.

  - { id: committer, run: git var GIT_COMMITTER_IDENT }

  # If the tests failed already, every task would be paid for and then undone.
  - id: tests-pass-before
    run: [sh, -c, "${{ input.test }}"]
    # Narrow this to the folders that tasks may touch. Files that git ignores are not watched.
    writes: &scope
      - "**"
      - "!${{ input.plan }}"
      - "!vernier.config.json"
      - "!loops/task-list.loop.yaml"
      - "!skills/{focused-change,patch-review}/**"
      # What runs at a commit or a push, with your keys, is not for an agent to change.
      - "!{.github/workflows,.husky,.githooks}/**"
      - "!{.pre-commit-config.yaml,lefthook.yml,.lefthook.yml}"

  - id: tasks
    each:
      in: 'map(split(steps.open.text, "\n"), { {line: split(#, ": ", 2)[0], title: split(#, ": ", 2)[1]} })'
    # Each task gets this much. One that fails is saved in the run's folder and undone, and the next begins.
    budget: { time: 1h }
    allowFailure: true
    onFailure: rollback
    steps:
      - id: start
        run: git rev-parse HEAD

      - id: repair
        repeat:
          max: 3
          stall: 2
          until: steps.review.output.passed and steps.commit.text == ""
          feedback: >-
            steps.review.output.passed
            ? steps.commit.text
            : "A reviewer sent the change back:\n" + steps.review.output.feedback
        steps:
          - id: implement
            conversation: continue
            skills: [focused-change]
            shell: true
            writes: *scope
            outOfScope: revert
            attempts: 3
            prompt: |
              Do one task of ${{ input.plan }}, and no other. It is on line ${{ item.line }}: ${{ item.title }}

              Read that file for the context, and leave it as it is. The tests are run with: ${{ input.test }}

              If the task needs something that you cannot get, such as a decision, a key or an earlier task that is
              still open, do not guess. Say so in `blocked`.
            output:
              subject:
                type: string
                description: The first line of the commit's message, in the style of this repository's own
              description:
                type: string
                description: What the whole change does and why, in a few lines
              blocked:
                type: string
                description: What keeps you from doing the task. Empty if nothing does
            contract:
              - label: the tests pass
                run: [sh, -c, "${{ steps.implement.output.blocked == '' ? input.test : 'true' }}"]

          - id: blocked
            if: steps.implement.output.blocked != ""
            stdin: ${{ steps.implement.output.blocked }}
            run: cat >&2; exit 1

          - id: review
            executor: judge
            skills: [patch-review]
            prompt: |
              Review the patch in ${{ steps.repair.diff }}

              It is already applied to the repository, and the tests pass. If it is empty, pass it only if the task was
              done already. It is meant to do the task of ${{ input.plan }} on line ${{ item.line }}: ${{ item.title }}
            output: { feedback: string, passed: boolean }

          # Your hooks run here. It prints only a refusal, and tries twice, as a formatter refuses what it has mended.
          - id: commit
            if: steps.review.output.passed
            writes: ["**"]
            env:
              PLAN: ${{ input.plan }}
              LINE: ${{ item.line }}
              START: ${{ steps.start.text }}
              PATCH: ${{ steps.repair.diff }}
            stdin: |
              ${{ steps.implement.output.subject }}

              ${{ steps.implement.output.description }}
            run: |
              git reset --quiet --soft "$START"
              git cat-file --filters "HEAD:./$PLAN" | sed "${LINE}s/\[ \]/[x]/" >"$PLAN"
              message=$(cat)
              commit() { git add --all; git commit --allow-empty --cleanup=whitespace -qm "$message"; }
              if ! said=$(commit >/dev/null 2>&1 || commit 2>&1); then
                echo "git refused to commit the change:"; printf '%s\n' "$said" | tail -n 60
              fi
              # A change inside a submodule would be missing from the commit.
              git diff --name-only --ignore-submodules=none | while read -r path; do
                if grep -qF "diff --git a/$path/" "$PATCH"; then echo "Undo your changes in the submodule $path."; fi
              done

  - id: publish
    if: input.pr and any(steps.tasks.items, .ok)
    env: { BRANCH: "${{ run.branch }}", TITLE: "Work through ${{ input.plan }}" }
    stdin: |
      ${{ join(map(steps.tasks.items, (.ok ? "- [x] " : "- [ ] ") + .item.title), "\n") }}
    run: |
      body=$(cat)
      git push --quiet origin "HEAD:refs/heads/$BRANCH" >&2
      # An attempt that was cut short may have opened it.
      url=$(gh pr list --head "$BRANCH" --json url,isCrossRepository --jq '.[] | select(.isCrossRepository | not).url')
      if [ -n "$url" ]; then echo "$url"; exit; fi
      gh pr create --head "$BRANCH" --title "$TITLE" --body "$body"

returns:
  done: ${{ map(filter(steps.tasks.items, .ok), .item.title) }}
  blocked: >-
    ${{ map(filter(steps.tasks.items, not .ok),
    { {task: .item.title, why: .implement.output.blocked != "" ? .implement.output.blocked : .error} }) }}
  pullRequest: ${{ steps.publish.text }}
