version: 1
summary: Answer a question until an independent judge accepts the answer.

input:
  question:
    type: string
    minLength: 1
  rubric:
    type: string
    description: What the judge holds the answer to
    default: It answers all of the question. Every claim is true, and one about this project names the file that shows it.

budget: { time: 1h }
defaults: { idle: 10m }

steps:
  - id: rounds
    repeat:
      max: 3
      until: steps.verify.output.passed
      # Only the first agent step hears this, so the judge starts afresh each time.
      feedback: '"Your last answer:\n" + steps.answer.text + "\n\nA judge refused it:\n" + steps.verify.output.feedback'
    steps:
      - id: answer
        executor: agent
        prompt: |
          Answer this question. Read the project's files where they bear on it.

          ${{ input.question }}

          The answer must meet this standard: ${{ input.rubric }}

      # Bind `judge` to another model than `agent`, and the two share fewer blind spots.
      - id: verify
        executor: judge
        prompt: |
          Judge an answer that someone else wrote. Check its claims yourself; do not take its word.

          The question: ${{ input.question }}
          The standard: ${{ input.rubric }}

          <answer>
          ${{ steps.answer.text }}
          </answer>

          In `feedback`, list what is wrong or missing, or else what you checked. Pass it only if it meets the standard.
        output:
          feedback: string
          passed: boolean

returns:
  answer: ${{ steps.answer.text }}
  verdict: ${{ steps.verify.output.feedback }}
