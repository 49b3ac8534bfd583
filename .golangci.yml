version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - lll
    - misspell
    - nilerr
    - nolintlint
    - rowserrcheck
    - unconvert
    - unparam
  settings:
    depguard:
      # What each package may import of Towline's, as its comment says. Tests may import more.
      rules:
        product: &product
          files: ["**/internal/**", "!**/internal/db/dialects/*.go", "!**/internal/testkit/**", "!**/sourcetest/**", "!$test"]
          list-mode: lax
          deny: &ours
            - pkg: github.com/towline/towline/
              desc: this package may not import that one; see its comment
          allow:
            - &bus github.com/towline/towline/internal/bus$
            - &column github.com/towline/towline/internal/column$
            - &control github.com/towline/towline/internal/control$
            - &db github.com/towline/towline/internal/db$
            - &dialects github.com/towline/towline/internal/db/dialects$
            - &engine github.com/towline/towline/internal/engine$
            - &extsort github.com/towline/towline/internal/extsort$
            - &feeds github.com/towline/towline/internal/feeds$
            - &function github.com/towline/towline/internal/function$
            - &call github.com/towline/towline/internal/function/call$
            - &native github.com/towline/towline/internal/function/native$
            - &child github.com/towline/towline/internal/function/child$
            - &formula github.com/towline/towline/internal/function/formula$
            - &program github.com/towline/towline/internal/function/program$
            - &job github.com/towline/towline/internal/job$
            - &leases github.com/towline/towline/internal/feeds/leases$
            - &ledger github.com/towline/towline/internal/ledger$
            - &live github.com/towline/towline/internal/live$
            - &mapping github.com/towline/towline/internal/mapping$
            - &options github.com/towline/towline/internal/options$
            - &phrase github.com/towline/towline/internal/phrase$
            - &plan github.com/towline/towline/internal/plan$
            - &protocol github.com/towline/towline/internal/protocol$
            - &record github.com/towline/towline/internal/record$
            - &replace github.com/towline/towline/internal/replace$
            - &replica github.com/towline/towline/internal/replica$
            - &report github.com/towline/towline/internal/report$
            - &row github.com/towline/towline/internal/row$
            - &secret github.com/towline/towline/internal/secret$
            - &source github.com/towline/towline/internal/source$
            - &csv github.com/towline/towline/internal/source/csv$
            - &cutter github.com/towline/towline/internal/source/cutter$
            - &document github.com/towline/towline/internal/source/document$
            - &files github.com/towline/towline/internal/source/files$
            - &formats github.com/towline/towline/internal/source/formats$
            - &header github.com/towline/towline/internal/source/header$
            - &json github.com/towline/towline/internal/source/json$
            - &lines github.com/towline/towline/internal/source/lines$
            - &parquet github.com/towline/towline/internal/source/parquet$
            - &xlsx github.com/towline/towline/internal/source/xlsx$
            - &xml github.com/towline/towline/internal/source/xml$
            - &xmltoken github.com/towline/towline/internal/source/xmltoken$
            - &query github.com/towline/towline/internal/source/query$
            - &remote github.com/towline/towline/internal/source/remote$
            - &workbook github.com/towline/towline/internal/source/xlsx/workbook$
            - &spool github.com/towline/towline/internal/spool$
            - &streamer github.com/towline/towline/internal/streamer$
            - &moved github.com/towline/towline/internal/streamer/moved$
            - &retry github.com/towline/towline/internal/streamer/retry$
            - &window github.com/towline/towline/internal/streamer/window$
            - &target github.com/towline/towline/internal/target$
            - &transform github.com/towline/towline/internal/transform$
            - &trust github.com/towline/towline/internal/trust$
            - &worker github.com/towline/towline/internal/worker$
            - &writer github.com/towline/towline/internal/writer$
        leaves:
          files:
            - "**/client/*.go"
            - "**/internal/function/child/*.go"
            - "**/internal/phrase/*.go"
            - "**/internal/record/*.go"
            - "**/internal/row/*.go"
            - "**/internal/secret/*.go"
            - "**/internal/source/xmltoken/*.go"
            - "**/internal/spool/*.go"
            - "**/internal/trust/*.go"
            - "**/internal/testkit/*.go"
            - "!$test"
          deny: *ours
        cmd: {<<: *product, files: ["**/cmd/*/*.go"], allow: [github.com/towline/towline/internal/cli$]}
        bus: {<<: *product, files: ["**/internal/bus/*.go", "!$test"], allow: [*job, *trust]}
        column: {<<: *product, files: ["**/internal/column/*.go", "!$test"], allow: [*phrase, *record]}
        control: {<<: *product, files: ["**/internal/control/*.go", "!$test"], allow: [*bus, *db, *job, *leases, *ledger, *protocol, *secret]}
        db: {<<: *product, files: ["**/internal/db/*.go", "!$test"], allow: [*column, *job, *record, *row]}
        dialect: {<<: *product, files: ["**/internal/db/*/*.go", "!**/internal/db/dialects/*.go", "!$test"], allow: [*column, *db, *job, *record, *row, *trust]}
        # Nothing outside db asks which database it has. The journal of live updates is a file of its own.
        drivers:
          files: ["**/internal/**", "!**/internal/db/*/*.go", "!**/internal/live/journal.go", "!**/internal/testkit/**", "!**/sourcetest/**", "!$test"]
          deny:
            - {pkg: github.com/go-sql-driver/mysql, desc: &seam ask db.Dialect}
            - {pkg: modernc.org/sqlite, desc: *seam}
            - {pkg: github.com/jackc/pgx, desc: *seam}
        options: {<<: *product, files: ["**/internal/options/*.go", "!$test"], allow: [*column, *formats, *job, *record]}
        engine: {<<: *product, files: ["**/internal/engine/*.go", "!$test"], allow: [*bus, *control, *db, *dialects, *function, *job, *options, *phrase, *protocol, *replica, *report, *secret, *streamer, *trust, *worker, *writer]}
        extsort: {<<: *product, files: ["**/internal/extsort/*.go", "!$test"], allow: [*spool]}
        plan: {<<: *product, files: ["**/internal/plan/*.go", "!$test"], allow: [*column, *extsort, *job, *row]}
        feeds: {<<: *product, files: ["**/internal/feeds/*.go", "!$test"], allow: [*db, *job, *leases, *ledger, *options, *phrase, *secret]}
        leases: {<<: *product, files: ["**/internal/feeds/leases/*.go", "!$test"], allow: [*db, *job, *ledger]}
        function: {<<: *product, files: ["**/internal/function/*.go", "!$test"], allow: [*column, *call, *formula, *native, *program, *job, *record, *source, *json]}
        native: {<<: *product, files: ["**/internal/function/native/*.go", "!$test"], allow: [*call, *job, *phrase]}
        call: {<<: *product, files: ["**/internal/function/call/*.go", "!$test"], allow: [*job, *record, *secret]}
        formula: {<<: *product, files: ["**/internal/function/formula/*.go", "!$test"], allow: [*column, *job, *phrase, *record, *row]}
        program: {<<: *product, files: ["**/internal/function/program/*.go", "!$test"], allow: [*column, *call, *child, *job, *phrase]}
        job: {<<: *product, files: ["**/internal/job/*.go", "!$test"], allow: [*phrase, *column, *record, *row, *secret]}
        ledger: {<<: *product, files: ["**/internal/ledger/*.go", "!$test"], allow: [*column, *db, *job, *phrase, *record, *replace, *row, *target, *secret]}
        live: {<<: *product, files: ["**/internal/live/*.go", "!$test"], allow: [*bus, *column, *db, *job, *ledger, *mapping, *phrase, *record, *report, *row, *source, *target, *trust, *json]}
        mapping: {<<: *product, files: ["**/internal/mapping/*.go", "!$test"], allow: [*column, *formula, *job, *json, *phrase, *record, *row, *source]}
        protocol: {<<: *product, files: ["**/internal/protocol/*.go", "!$test"], allow: [*row, *bus, *column, *job, *mapping, *source, *secret]}
        replace: {<<: *product, files: ["**/internal/replace/*.go", "!$test"], allow: [*column, *db, *job, *target]}
        replica: {<<: *product, files: ["**/internal/replica/*.go", "!$test"], allow: [*db, *dialects, *job]}
        report: {<<: *product, files: ["**/internal/report/*.go", "!$test"], allow: [*job, *trust, *secret]}
        source: {<<: *product, files: ["**/internal/source/*.go", "!$test"], allow: [*column, *job, *record]}
        cutter: {<<: *product, files: ["**/internal/source/cutter/*.go", "!$test"], allow: [*job, *source]}
        header: {<<: *product, files: ["**/internal/source/header/*.go", "!$test"], allow: [*column, *job, *record, *source]}
        document: {<<: *product, files: ["**/internal/source/document/*.go", "!$test"], allow: [*cutter, *record, *source]}
        lines: {<<: *product, files: ["**/internal/source/lines/*.go", "!$test"], allow: [*csv, *cutter, *job, *record, *source]}
        csv: {<<: *product, files: ["**/internal/source/csv/*.go", "!$test"], allow: [*cutter, *header, *job, *record, *source]}
        json: {<<: *product, files: ["**/internal/source/json/*.go", "!$test"], allow: [*cutter, *document, *job, *record, *source]}
        xml: {<<: *product, files: ["**/internal/source/xml/*.go", "!$test"], allow: [*cutter, *document, *job, *record, *source, *xmltoken]}
        xlsx: {<<: *product, files: ["**/internal/source/xlsx/*.go", "!$test"], allow: [*cutter, *header, *job, *record, *source, *workbook]}
        parquet: {<<: *product, files: ["**/internal/source/parquet/*.go", "!$test"], allow: [*column, *document, *job, *json, *record, *source]}
        formats: {<<: *product, files: ["**/internal/source/formats/*.go", "!$test"], allow: [*csv, *job, *json, *lines, *parquet, *source, *xlsx, *xml]}
        files: {<<: *product, files: ["**/internal/source/files/*.go", "!$test"], allow: [*cutter, *formats, *job, *remote, *source, *spool]}
        query: {<<: *product, files: ["**/internal/source/query/*.go", "!$test"], allow: [*column, *db, *dialects, *job, *record, *row, *source, *spool]}
        remote: {<<: *product, files: ["**/internal/source/remote/*.go", "!$test"], allow: [*job, *secret]}
        workbook: {<<: *product, files: ["**/internal/source/xlsx/workbook/*.go", "!$test"], allow: [*record, *xmltoken, *spool]}
        streamer: {<<: *product, files: ["**/internal/streamer/*.go", "!$test"], allow: [*transform, *plan, *bus, *column, *function, *job, *mapping, *phrase, *protocol, *record, *row, *source, *query, *window, *secret, *moved, *retry, *files, *formats]}
        moved: {<<: *product, files: ["**/internal/streamer/moved/*.go", "!$test"], allow: [*files, *job, *source]}
        retry: {<<: *product, files: ["**/internal/streamer/retry/*.go", "!$test"], allow: [*function, *job, *plan, *record, *source, *spool, *transform]}
        window: {<<: *product, files: ["**/internal/streamer/window/*.go", "!$test"], allow: [*job, *protocol, *source]}
        target: {<<: *product, files: ["**/internal/target/*.go", "!$test"], allow: [*extsort, *column, *db, *formula, *job, *plan, *record, *row]}
        transform: {<<: *product, files: ["**/internal/transform/*.go", "!$test"], allow: [*call, *formats, *function, *job, *mapping, *record, *row, *source]}
        worker: {<<: *product, files: ["**/internal/worker/*.go", "!$test"], allow: [*transform, *call, *column, *function, *job, *mapping, *protocol, *record, *report, *row, *secret]}
        writer: {<<: *product, files: ["**/internal/writer/*.go", "!$test"], allow: [*target, *db, *job, *ledger, *protocol, *report, *row]}
    errcheck:
      exclude-functions:
        - (*database/sql.Tx).Rollback
        - (*github.com/towline/towline/internal/db.Tx).Rollback
    lll:
      line-length: 120
      tab-width: 4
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
