input: { items: "string[]" }
steps:
  - id: rounds
    repeat: { until: iteration == 2, max: 2 }
    steps:
      - id: draft
        prompt: Write it.
        skills: [style]
        writes: [style.txt]
        contract: [{ file: style.txt, contains: tabs }]
  - id: all
    each: { in: input.items }
    steps:
      - id: note
        run: echo "$ITEM" >> notes.txt; test "$ITEM" != "$HANG" || sleep 60
        env: { ITEM: "${{ item }}" }
        writes: [notes.txt]
  - { id: learn, remember: { topic: style, rule: Indent with tabs } }
  - { id: ship, ask: "Ship it?" }
returns: { style: "${{ steps.draft.text }}", note: "${{ steps.ship.text }}" }
