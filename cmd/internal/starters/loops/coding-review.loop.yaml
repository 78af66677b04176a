version: 1
summary: Implement a task, and rework it until the tests and a reviewer pass it.

input:
  task:
    type: string
    minLength: 1
    description: What to change
  test:
    type: string
    minLength: 1
    description: The command that runs the tests

# Add `usd: 5` or `tokens: 2000000` to cap the cost too.
budget: { time: 2h }

# An agent or a test that prints nothing for this long is taken to hang. Raise it if your tests are quiet for longer.
defaults: { idle: 15m }

steps:
  - id: repair
    repeat:
      max: 4
      stall: 2
      until: steps.review.output.passed
      # What the next pass is told: the review, or the end of the failed tests' output.
      feedback: >-
        steps.test.ok
        ? "A reviewer sent the change back:\n" + steps.review.output.feedback
        : "The tests fail. All of their output is in " + steps.test.log + ", and it ends:\n"
        + join(split(steps.test.text, "\n")[-60:], "\n")
    steps:
      - id: implement
        executor: agent
        skills: [focused-change]
        prompt: |
          Make this change in the repository:

          ${{ input.task }}

          The tests are run with: ${{ input.test }}
        shell: true
        # Narrow this to the folders that tasks may touch. Files that git ignores are not watched.
        writes: &scope
          - "**"
          - "!vernier.config.json"
          - "!loops/coding-review.loop.yaml"
          - "!skills/{focused-change,patch-review}/**"
        contract:
          - label: it changed a file
            assert: len(steps.implement.changedInPass) > 0

      - id: test
        env:
          TEST: ${{ input.test }}
        run: sh -c "$TEST" 2>&1
        # Tests may leave snapshots or a lock file behind. The reviewer sees those too.
        writes: *scope
        allowFailure: true

      - id: review
        if: steps.test.ok
        executor: judge
        skills: [patch-review]
        prompt: |
          Review the patch in ${{ run.diff }}

          It is already applied to the repository, the tests pass, and it is meant to do this:

          ${{ input.task }}
        output:
          feedback: string
          passed: boolean

returns:
  summary: ${{ steps.implement.text }}
  review: ${{ steps.review.output.feedback }}
  changed: ${{ steps.repair.changed }}
