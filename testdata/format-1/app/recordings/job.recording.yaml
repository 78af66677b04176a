# A vernier recording. `vernier test` replays it, and `vernier test --update` rewrites it.
format: 1
loop: job
input: '{"items":["a","b"]}'
start:
  - path: notes.txt
    absent: true
  - path: style.txt
    absent: true
steps:
  - at: rounds[1]/draft#1
    outcome: passed
    skills:
      style: sha256:775a9c106fbd3c12e9c4b50206e247d19d92da20027be0462cba9582c9664f9a
    prompt: |
      Write it.

      ## Agent Skills

      Follow these skills in this task. Paths in a skill are relative to its `dir`.

      <skill name="style" dir="<vernier:run.dir>/skills-snapshot/style">
      </skill>
    agent:
      answer: tabs
      changes:
        - path: style.txt
          text: |
            tabs
  - at: rounds[2]/draft#1
    outcome: passed
    skills:
      style: sha256:775a9c106fbd3c12e9c4b50206e247d19d92da20027be0462cba9582c9664f9a
    prompt: |
      Write it.

      ## Agent Skills

      Follow these skills in this task. Paths in a skill are relative to its `dir`.

      <skill name="style" dir="<vernier:run.dir>/skills-snapshot/style">
      </skill>
    agent:
      answer: tabs
  - at: all[0]/note#1
    outcome: passed
  - at: all[1]/note#1
    outcome: passed
  - at: learn#1
    outcome: passed
  - at: ship#1
    outcome: passed
    prompt: Ship it?
    people:
      - verdict: approve
        note: Fine
status: done
