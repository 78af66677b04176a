version: 1
summary: Review a change through three lenses at once, and merge the verdicts.

input:
  base:
    type: string
    description: The commit or branch that the change starts from; HEAD reviews what is uncommitted
    default: HEAD

budget: { time: 1h }
defaults: { idle: 10m }

steps:
  # The reviewers get the path of this step's log, so a patch of any size stays out of their prompts.
  - id: patch
    env:
      BASE: ${{ input.base }}
    run: |
      start=$(git merge-base --end-of-options "$BASE" HEAD)
      git diff --no-color --no-ext-diff "$start" --
      git ls-files -z --others --exclude-standard |
        xargs -0 -n 1 sh -c '[ $# = 0 ] || git diff --no-color --no-ext-diff --no-index -- /dev/null "$1" || [ $? = 1 ]' sh

  - id: lenses
    if: steps.patch.text != ""
    parallel: true
    # One skill for each reviewer. These three are built in; a project's skill of the same name takes its place.
    steps:
      - id: correctness
        executor: reviewer
        skills: [review]
        prompt: &review |
          Review the patch in ${{ steps.patch.log }}, which is already applied to this repository.

          Look only for what your skill is about, by reading: change and run nothing.
          Give each finding as `path:line: what goes wrong, and the fix`. Pass the patch unless a finding should block it.
        output: &findings
          findings: string[]
          passed: boolean
      - { id: security, executor: reviewer, skills: [security], prompt: *review, output: *findings }
      - { id: speed, executor: reviewer, skills: [perf], prompt: *review, output: *findings }

  - id: merge
    if: steps.lenses.ok
    executor: judge
    prompt: |
      Three reviewers looked at the patch in ${{ steps.patch.log }}

      Correctness: ${{ steps.correctness.output }}
      Security: ${{ steps.security.output }}
      Speed: ${{ steps.speed.output }}

      Check each finding against the code. Drop those that are wrong, join those that are the same, and list the rest,
      worst first. Pass the patch unless one of them should block it. In `summary`, say which you dropped and why.
    output:
      findings: string[]
      summary: string
      passed: boolean

returns:
  passed: ${{ steps.merge.skipped or steps.merge.output.passed }}
  summary: '${{ steps.merge.skipped ? "Nothing differs from " + input.base + ", so nothing was reviewed." : steps.merge.output.summary }}'
  findings: ${{ steps.merge.output.findings }}
