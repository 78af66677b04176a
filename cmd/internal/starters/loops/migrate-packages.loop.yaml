version: 1
summary: Make one change in many packages, several at a time, with a commit for each.

input:
  task:
    type: string
    minLength: 1
    description: What to change in each package
  packages:
    type: array
    items: { type: string, minLength: 1 }
    minItems: 1
    description: Their folders, or patterns such as packages/*
  test:
    type: string
    minLength: 1
    description: The command that runs the tests
  packageTest:
    type: string
    default: ""
    description: A quicker command for one package, whose folder is in $PACKAGE. The default is `test`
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
  - id: folders
    stdin: ${{ join(input.packages, "\n") }}
    allowFailure: true
    run: |
      IFS='
      '
      found=$(while read -r pattern || [ -n "$pattern" ]; do
        set -- ${pattern%/}/
        if [ ! -d "$1" ]; then echo "no committed folder matches $pattern" >&2; exit 1; fi
        printf '%s\n' "$@"
      done)
      printf '%s\n' "$found" | sed 's|/$||; s|^\./||' | awk 'NF && !seen[$0]++'

  - { id: no-folder, if: not steps.folders.ok, end: stopped, reason: "${{ steps.folders.error }}" }

  - { id: committer, run: git var GIT_COMMITTER_IDENT }

  # If the tests failed already, every package would be paid for and then left out.
  - id: tests-pass-before
    run: &tests [sh, -c, "${{ input.test }}"]
    # Files that git ignores are not watched.
    writes: &scope
      - "**"
      - "!vernier.config.json"
      - "!loops/migrate-packages.loop.yaml"
      - "!skills/{focused-change,patch-review}/**"
      # What runs at a commit or a push, with your keys, is not for an agent to change.
      - &hooks "!{.github/workflows,.husky,.githooks}/**"
      - &hookSettings "!{.pre-commit-config.yaml,lefthook.yml,.lefthook.yml}"

  - id: packages
    each: { in: 'split(steps.folders.text, "\n")', concurrency: 4 }
    # Each package has a tree of its own. One that conflicts with those before it, as in a lock file, is done again.
    worktree: true
    onConflict: retry
    # Each gets this much. One that fails is saved in the run's folder and left out.
    budget: { time: 1h }
    allowFailure: true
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
          - id: migrate
            conversation: continue
            skills: [focused-change]
            shell: true
            # Its own package and the files that all share, but no other package.
            writes:
              - "**"
              - '!${{ filter(split(steps.folders.text, "\n"), # != ".") }}'
              - '${{ filter([item], # != ".") }}'
              - "!{vernier.config.json,loops/migrate-packages.loop.yaml}"
              - *hooks
              - *hookSettings
            outOfScope: revert
            attempts: 3
            env: { PACKAGE: "${{ item }}" }
            prompt: |
              Make this change in the package ${{ item }}:

              ${{ input.task }}

              Others are changing the other packages, so leave those alone. Change a file that all share only if this
              package needs it. If the package needs no change, make none.

              The tests are run with: ${{ input.packageTest != "" ? input.packageTest : input.test }}
            output: &message
              subject:
                type: string
                description: The first line of the commit's message, in the style of this repository's own
              description:
                type: string
                description: What the whole change does and why, in a few lines
            contract:
              - label: the tests pass
                run: [sh, -c, '${{ input.packageTest != "" ? input.packageTest : input.test }}']

          - id: review
            executor: judge
            skills: [patch-review]
            prompt: |
              Review the patch in ${{ steps.repair.diff }}

              It is already applied to the repository, and the tests pass. If it is empty, pass it only if the package
              needs no change. It is meant to make this change in ${{ item }}, and in no other package:

              ${{ input.task }}
            output: { feedback: string, passed: boolean }

          # Your hooks run here. It prints only a refusal, and tries twice, as a formatter refuses what it has mended.
          - id: commit
            if: steps.review.output.passed
            writes: *scope
            env: { START: "${{ steps.start.text }}", PATCH: "${{ steps.repair.diff }}" }
            stdin: |
              ${{ steps.migrate.output.subject }}

              ${{ steps.migrate.output.description }}
            run: &commit |
              git reset --quiet --soft "$START"
              message=$(cat)
              commit() { git add --all; git diff --cached --quiet || git commit --cleanup=whitespace -qm "$message"; }
              if ! said=$(commit >/dev/null 2>&1 || commit 2>&1); then
                echo "git refused to commit the change:"; printf '%s\n' "$said" | tail -n 60
              fi
              # A change inside a submodule would be missing from the commit.
              git diff --name-only --ignore-submodules=none | while read -r path; do
                if grep -qF "diff --git a/$path/" "$PATCH"; then echo "Undo your changes in the submodule $path."; fi
              done

  - id: unchanged
    if: len(steps.packages.changed) == 0
    end: done
    reason: No package was changed.

  # Packages that pass one by one can still fail together.
  - id: together
    env: { TEST: "${{ input.test }}" }
    run: if sh -c "$TEST" >&2; then echo passed; else echo failed; fi
    writes: *scope

  - id: mend
    if: steps.together.text == "failed"
    steps:
      - id: merged
        run: git rev-parse HEAD

      - id: reconcile
        conversation: continue
        skills: [focused-change]
        shell: true
        writes: *scope
        attempts: 3
        prompt: |
          This change was made in several packages, one commit each. They passed the tests one by one, and fail
          together. Make the tests pass, and keep the change.

          ${{ input.task }}

          The tests are run with: ${{ input.test }}
          If a package has changed its dependencies, install them first.
        output: *message
        contract:
          - label: the tests pass
            run: *tests

      - id: commit-mend
        writes: *scope
        env: { START: "${{ steps.merged.text }}", PATCH: "${{ steps.reconcile.diff }}" }
        stdin: |
          ${{ steps.reconcile.output.subject }}

          ${{ steps.reconcile.output.description }}
        run: *commit
        contract:
          - label: git made the commit
            assert: steps["commit-mend"].text == ""

  - id: publish
    if: input.pr
    env: { BRANCH: "${{ run.branch }}", TASK: "${{ input.task }}" }
    stdin: |
      ${{ input.task }}

      ${{ join(map(steps.packages.items, (.ok ? "- [x] " : "- [ ] ") + .item), "\n") }}
    run: |
      body=$(cat)
      git push --quiet origin "HEAD:refs/heads/$BRANCH" >&2
      # An attempt that was cut short may have opened it.
      url=$(gh pr list --head "$BRANCH" --json url,isCrossRepository --jq '.[] | select(.isCrossRepository | not).url')
      if [ -n "$url" ]; then echo "$url"; exit; fi
      gh pr create --head "$BRANCH" --title "$(printf '%s\n' "$TASK" | sed -n 1p | cut -c 1-100)" --body "$body"

returns:
  migrated: ${{ map(filter(steps.packages.items, .ok), .item) }}
  failed: "${{ map(filter(steps.packages.items, not .ok), { {package: .item, why: .error} }) }}"
  pullRequest: ${{ steps.publish.text }}
