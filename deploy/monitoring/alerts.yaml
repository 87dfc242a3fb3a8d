# Prometheus rules. docs/how-to/troubleshoot.md has the next steps at length.
groups:
  - name: intakt
    rules:
      - alert: IntaktDown
        expr: absent(up{job="intakt"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No `intakt run` answers."
          description: "Start it, and read its log."
      - alert: IntaktDatabaseAway
        expr: intakt_healthy unless on (instance) intakt_last_write
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach the database."
          description: "Sources keep their data meanwhile. Check the database and INTAKT_DATABASE_URL."
      - alert: IntaktJobNeedsAPerson
        expr: max by (state) (intakt_jobs{state=~"held|dead"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} {{ $labels.state }} jobs stop their feeds."
          description: "Run `intakt jobs explain JOB`, and then retry, force or give it up."
      - alert: IntaktQueueIsSlow
        expr: max(intakt_oldest_queued_job_seconds) > 3600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A job has been queued for over an hour."
          description: "Look for a held or dead job ahead of it in `intakt jobs`. If there is none, add workers."
      - alert: IntaktJournalNotCopied
        expr: max(intakt_uncopied_journal_seconds) > 600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The archive lacks the latest writes, so a rebuild would too."
          description: "Check that a worker runs, and that it can write to the archive."
      - alert: IntaktFeedUnhealthy
        expr: max by (tenant, feed) (intakt_feed_healthy) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The feed {{ $labels.feed }} of {{ $labels.tenant }} is unhealthy."
          description: "`intakt status` gives the cause."
      - alert: IntaktSourceFallsBehind
        expr: >-
          max by (tenant, feed) (min_over_time(intakt_source_lag[30m]) > 0
          and deriv(intakt_source_lag[30m]) > 0)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The backlog of {{ $labels.feed }} keeps growing."
          description: "Add workers, before the broker drops its oldest messages."
      - alert: IntaktManySkips
        expr: >-
          sum by (tenant, feed) (increase(intakt_skips_total[1h]))
          > 0.05 * sum by (tenant, feed) (increase(intakt_records_in_total[1h]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.feed }} has over 5 skips in 100 rows."
          description: "`intakt skips DATASET --totals` gives the reasons. Mend the declaration, and re-parse."
      - alert: IntaktBatchStaysOpen
        expr: max by (tenant, dataset) (intakt_oldest_open_batch_seconds) > 2 * 86400
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A batch of {{ $labels.dataset }} has been open for two days."
          description: "`intakt status` says what holds it. Lower this limit to suit your windows."
      - alert: IntaktPipelineStalled
        expr: max by (tenant, pipeline) (intakt_pipeline_stalled) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }} is past its expected time."
          description: "`intakt pipeline runs` shows its query, and who blocks it."
      - alert: IntaktPipelineFailed
        expr: max by (tenant, pipeline) (intakt_pipeline_healthy == 0 unless intakt_pipeline_stalled == 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The last run of {{ $labels.pipeline }} did not end well."
          description: "Its targets are as they were. `intakt pipeline runs` gives the cause."
