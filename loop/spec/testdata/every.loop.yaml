$schema: ../loop.schema.json
id: all-keys
version: 1.10
summary: Every key.
trust: active
input:
  task: string
  files: { type: "string[]", default: [a] }
branch: work/${{ run.id }}
commit: ${{ input.task }} on ${{ run.branch }} from ${{ run.base }}
budget: { usd: 2.5, tokens: 2000000, time: 45m }
steps:
  - id: rules
    recall: ${{ input.task }}
  - id: repair
    repeat:
      while: [{ file: PLAN.md, contains: "- [ ]" }]
      until: steps.test.output.passed
      feedback: steps.test.text
      max: 3
    steps:
      - id: implement
        executor: coder
        prompt: ${{ input.task }} ${{ steps.rules.output.rules }}
        skills: [style, tests]
        offer: ["go-*"]
        tools: web
        shell: true
        writes: ["src/**", "!src/gen/**"]
        artifacts: [plan.md, "notes/${{ iteration }}.md"]
        outOfScope: revert
        rerun: ask
        attempts: 3
        timeout: 90s
        cwd: src
        contract:
          - { label: it builds, run: go build ./... }
          - assert: len(steps.implement.changed) > 0
          - file: NOTES.md
            contains: Task ${{ input.task }}
            matches: ['^v\d$']
            headings: [Risks]
            maxLines: 40
            schema: { ok: boolean }
          - check: lint
      - id: test
        run: [report, --task, "${{ input.task }}"]
        stdin: ${{ steps.implement.text }}
        env: { AGENT: 007 }
        output: { passed: boolean }
    finally:
      - { id: tidy, run: make clean }
  - id: fix
    each: { in: input.files, concurrency: 4 }
    worktree: true
    allowFailure: true
    steps:
      - { id: one, prompt: "${{ index }}: ${{ item }}", writes: ["${{ item }}"] }
  - id: reviews
    parallel: true
    steps:
      - { id: security, promptFile: review.md }
      - { id: speed, promptFile: review.md }
  - id: group
    if: all(steps.fix.items, .ok)
    steps:
      - { id: note, run: date }
  - id: publish
    uses: ./publish.loop.json
    with: { notes: "${{ steps.security.text }}" }
  - id: ship
    ask: Ship ${{ steps.publish.output.url }}?
    edit: plan.md
    output: { channel: { enum: [beta, stable] } }
  - id: learn
    remember: { topic: releases, rule: "Use ${{ steps.ship.output.channel }}", evidence: "${{ run.id }}" }
finally:
  - { id: last, run: true }
returns:
  rule: ${{ steps.learn.output.id }}
