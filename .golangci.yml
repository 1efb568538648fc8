version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    misspell:
      ignore-rules: [cancelled, noteable]
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        record:
          files: ["**/internal/record/*.go", "!$test"]
          deny:
            - { pkg: earshot/, desc: record imports nothing of ours }
        hub:
          files: ["**/internal/hub/**"]
          deny:
            - { pkg: earshot/internal/runner, desc: the hub reaches a runner through link }
        runner:
          files: ["**/internal/runner/**"]
          deny:
            - { pkg: earshot/internal/hub, desc: a runner knows the hub only through link }
        wiring:
          files: ["!**/internal/app/**", "!**/e2e/**", "!**/internal/hub/model/**", "!**/internal/hub/channel/**", "!$test"]
          deny:
            - { pkg: earshot/internal/hub/router$, desc: only app imports the roles }
            - { pkg: earshot/internal/hub/worker$, desc: only app imports the roles }
            - { pkg: earshot/internal/hub/channel/, desc: only app imports the channel adapters }
            - { pkg: earshot/internal/hub/model/, desc: only app imports the model adapters }
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
