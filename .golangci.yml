version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - misspell
    - nilerr
    - nolintlint
    - rowserrcheck
    - unconvert
    - unparam
  settings:
    depguard:
      rules:
        roles:
          files:
            - "**/internal/streamer/**"
            - "**/internal/worker/**"
            - "**/internal/writer/**"
            - "!$test"
          deny:
            - pkg: github.com/towline/towline/internal/streamer$
              desc: the roles meet only through internal/protocol
            - pkg: github.com/towline/towline/internal/worker$
              desc: the roles meet only through internal/protocol
            - pkg: github.com/towline/towline/internal/writer$
              desc: the roles meet only through internal/protocol
        product:
          files:
            - $all
            - "!$test"
            - "!**/bench/**"
            - "!**/test/soak/**"
            - "!**/test/faults/**"
            - "!**/internal/testkit/**"
          deny:
            - pkg: github.com/towline/towline/internal/testkit
              desc: testkit is for tests, the fault harness and the benchmark
    errcheck:
      exclude-functions:
        - (*database/sql.Tx).Rollback
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt
    - goimports

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
