version: "2"
run:
  build-tags: [agents, browser, temporal]
linters:
  enable: [depguard, errorlint, misspell, nilerr, unconvert, copyloopvar, bodyclose, lll, exhaustive]
  exclusions:
    presets: [std-error-handling]
    rules:
      # A test's inputs and expected messages read best whole.
      - { path: _test\.go, linters: [lll] }
  settings:
    lll: { line-length: 120, tab-width: 4 }
    # A switch marked //exhaustive:enforce must name every constant. That is how a new type of record is handled everywhere.
    exhaustive: { explicit-exhaustive-switch: true }
    errcheck:
      # It returns the fault that it was called on.
      exclude-functions:
        - (*github.com/vernier-loops/vernier/internal/source.Fault).Hintf
    depguard:
      rules:
        executor:
          files: ["**/executor/**"]
          deny:
            - { pkg: github.com/vernier-loops/vernier/skills, desc: ground packages do not import each other }
            - { pkg: github.com/vernier-loops/vernier/journal, desc: ground packages do not import each other }
            - { pkg: github.com/vernier-loops/vernier/contract, desc: ground packages do not import each other }
            - { pkg: github.com/vernier-loops/vernier/loop, desc: imports only go down }
        skills:
          files: ["**/skills/**"]
          deny:
            - { pkg: github.com/vernier-loops/vernier/executor, desc: ground packages do not import each other }
            - { pkg: github.com/vernier-loops/vernier/journal, desc: ground packages do not import each other }
            - { pkg: github.com/vernier-loops/vernier/contract, desc: ground packages do not import each other }
            - { pkg: github.com/vernier-loops/vernier/loop, desc: imports only go down }
        journal:
          files: ["**/journal/**"]
          deny:
            - { pkg: github.com/vernier-loops/vernier/executor, desc: ground packages do not import each other }
            - { pkg: github.com/vernier-loops/vernier/skills, desc: ground packages do not import each other }
            - { pkg: github.com/vernier-loops/vernier/contract, desc: ground packages do not import each other }
            - { pkg: github.com/vernier-loops/vernier/loop, desc: imports only go down }
        contract:
          files: ["**/contract/**"]
          deny:
            - { pkg: github.com/vernier-loops/vernier/executor, desc: ground packages do not import each other }
            - { pkg: github.com/vernier-loops/vernier/skills, desc: ground packages do not import each other }
            - { pkg: github.com/vernier-loops/vernier/journal, desc: ground packages do not import each other }
            - { pkg: github.com/vernier-loops/vernier/loop, desc: imports only go down }
        eval:
          files: ["**/eval/**", "!$test"]
          deny:
            - { pkg: github.com/vernier-loops/vernier/cmd, desc: imports only go down }
        engine:
          files: ["**/loop/**", "!$test"]
          deny:
            - { pkg: github.com/vernier-loops/vernier/eval, desc: imports only go down }
            - { pkg: github.com/vernier-loops/vernier/cmd, desc: imports only go down }
            - { pkg: github.com/vernier-loops/vernier/executor/claude, desc: the engine knows no provider }
            - { pkg: github.com/vernier-loops/vernier/executor/codex, desc: the engine knows no provider }
        state:
          files: ["**/loop/internal/state/**", "!$test"]
          deny:
            - { pkg: os, desc: the state fold does no I/O }
        fleet:
          files: ["$all", "!**/cmd/vernier-fleet/**", "!**/cmd/internal/fleet/**"]
          deny:
            - { pkg: go.temporal.io, desc: only vernier-fleet links Temporal }
            - { pkg: gocloud.dev, desc: only vernier-fleet links the blob stores }
issues:
  max-same-issues: 0
formatters:
  enable: [gofmt]
