version: 1
summary: Answer by the rules learned in earlier runs, and learn from each failure.

input:
  task:
    type: string
    minLength: 1
  topic:
    type: string
    description: The kind of task; runs with the same topic share their rules
    default: writing
  rubric:
    type: string
    description: What the judge holds the answer to; the agent that answers never sees it
    default: It is correct and specific, leads with what the reader needs most, and has no filler.

budget: { time: 1h }
defaults: { idle: 10m }

steps:
  # `vernier memory` lists the rules, and removes a bad one.
  - id: known
    recall: ${{ input.topic }}

  - id: answer
    executor: agent
    prompt: |
      ${{ input.task }}

      ${{ len(steps.known.output.rules) > 0 ? "Follow these rules, learned from earlier work:\n" + steps.known.text : "" }}

  - id: grade
    executor: judge
    prompt: |
      Grade an answer that someone else wrote.

      The task: ${{ input.task }}
      The standard: ${{ input.rubric }}

      <answer>
      ${{ steps.answer.text }}
      </answer>

      In `feedback`, say where it falls short of the standard. Pass it only if it meets all of it.
    output: &verdict
      feedback: string
      passed: boolean

  # A rule is stored only once it has been tried: the answer that follows it must pass.
  - id: learn
    if: not steps.grade.output.passed
    steps:
      - id: rounds
        repeat:
          max: 3
          until: steps.regrade.output.passed
          feedback: '"You proposed: " + steps.distill.output.rule + "\nThe answer failed again: " + steps.regrade.output.feedback'
        steps:
          - id: distill
            executor: agent
            prompt: |
              An answer to this task failed its review.

              The task: ${{ input.task }}
              The review: ${{ steps.grade.output.feedback }}

              State one rule that would have prevented this, and that holds for other tasks about ${{ input.topic }}.
              Write an instruction of one or two sentences that makes sense without this task.
            output:
              rule: { type: string, minLength: 1, maxLength: 500 }

          - id: revise
            executor: agent
            prompt: |
              ${{ input.task }}

              Follow these rules:
              ${{ steps.known.text }}
              - ${{ steps.distill.output.rule }}

          - id: regrade
            executor: judge
            prompt: |
              Grade an answer that someone else wrote.

              The task: ${{ input.task }}
              The standard: ${{ input.rubric }}

              <answer>
              ${{ steps.revise.text }}
              </answer>

              In `feedback`, say where it falls short of the standard. Pass it only if it meets all of it.
            output: *verdict

      - id: store
        remember:
          topic: ${{ input.topic }}
          rule: ${{ steps.distill.output.rule }}
          evidence: ${{ steps.grade.output.feedback }}

returns:
  answer: "${{ steps.learn.skipped ? steps.answer.text : steps.revise.text }}"
  recalled: ${{ steps.known.output.rules }}
  learned: ${{ steps.distill.output.rule }}
