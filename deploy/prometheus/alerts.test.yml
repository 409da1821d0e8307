# promtool test rules alerts.test.yml
# Samples are a minute apart. Each test has the fault and a harmless look-alike, and looks just before and after
# the alert is due.
rule_files: [alerts.yml]

tests:
  - name: a worker that stays down, not one that restarts or another job's
    interval: 1m
    input_series:
      - {series: 'up{job="expert-pool", instance="a"}', values: 1 0x10}
      - {series: 'up{job="expert-pool", instance="b"}', values: 1 0 0 1x10}
      - {series: 'up{job="other", instance="c"}', values: 0x10}
    alert_rule_test:
      - {alertname: ExpertPoolWorkerDown, eval_time: 5m}
      - alertname: ExpertPoolWorkerDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: expert-pool, instance: a}
            exp_annotations:
              summary: a cannot be scraped.
              runbook: docs/runbook.md#expertpoolworkerdown

  - name: a model whose last worker has gone, not one that has another
    interval: 1m
    input_series:
      - {series: 'expert_pool_ready{model="news", instance="a"}', values: 1 stale}
      - {series: 'expert_pool_ready{model="mail", instance="b"}', values: 1 stale}
      - {series: 'expert_pool_ready{model="mail", instance="c"}', values: 1x10}
    alert_rule_test:
      - {alertname: ExpertPoolNoWorker, eval_time: 5m}
      - alertname: ExpertPoolNoWorker
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, model: news}
            exp_annotations:
              summary: No worker is ready for news.
              runbook: docs/runbook.md#expertpoolnoworker

  - name: no worker was ever scraped
    alert_rule_test:
      - alertname: ExpertPoolNoWorker
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No worker is ready.
              runbook: docs/runbook.md#expertpoolnoworker

  - name: a stuck loop
    interval: 1m
    input_series:
      - {series: 'expert_pool_stalled{instance="a", role="learner"}', values: 0 1x5}
      - {series: 'expert_pool_stalled{instance="a", role="trainer"}', values: 0x5}
    alert_rule_test:
      - {alertname: ExpertPoolLoopStalled, eval_time: 1m}
      - alertname: ExpertPoolLoopStalled
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, role: learner}
            exp_annotations:
              summary: The learner loop on a is stuck.
              runbook: docs/runbook.md#expertpoolloopstalled

  - name: an outage, not a failover
    interval: 1m
    input_series:
      - {series: 'expert_pool_reachable{instance="a", server="store"}', values: 1 0x10}
      - {series: 'expert_pool_reachable{instance="a", server="topics"}', values: 1 0 1x10}
    alert_rule_test:
      - {alertname: ExpertPoolServerUnreachable, eval_time: 3m}
      - alertname: ExpertPoolServerUnreachable
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, server: store}
            exp_annotations:
              summary: a cannot read its store.
              runbook: docs/runbook.md#expertpoolserverunreachable

  - name: failures that go on, not a burst of them
    interval: 1m
    input_series:
      - {series: 'expert_pool_failures_total{instance="a", role="learner"}', values: 0+12x15}
      - {series: 'expert_pool_failures_total{instance="a", role="follower"}', values: 0 50x15}
    alert_rule_test:
      - {alertname: ExpertPoolRoleFailing, eval_time: 10m}
      - alertname: ExpertPoolRoleFailing
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, role: learner}
            exp_annotations:
              summary: The learner on a keeps failing and trying again.
              runbook: docs/runbook.md#expertpoolrolefailing

  - name: a copy that has stopped following, not one that reloads
    interval: 1m
    input_series:
      - {series: 'expert_pool_follower_age_seconds{model="news", instance="a"}', values: 1+60x10}
      - {series: 'expert_pool_follower_age_seconds{model="news", instance="b"}', values: 0 70 0x10}
    alert_rule_test:
      - {alertname: ExpertPoolClassifierStale, eval_time: 5m}
      - alertname: ExpertPoolClassifierStale
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, model: news, instance: a}
            exp_annotations:
              summary: a is classifying with an old copy of news.
              runbook: docs/runbook.md#expertpoolclassifierstale

  - name: the worker's own errors, not its clients'
    interval: 1m
    input_series:
      - {series: 'expert_pool_requests_total{model="mail", listener="spamd", status="EX_OK"}', values: 0+90x15}
      - {series: 'expert_pool_requests_total{model="mail", listener="spamd", status="EX_TEMPFAIL"}', values: 0+10x15}
      - {series: 'expert_pool_failed_requests_total{model="mail", listener="spamd"}', values: 0+10x15}
      - {series: 'expert_pool_requests_total{model="mail", listener="http", status="400"}', values: 0+50x15}
      - {series: 'expert_pool_failed_requests_total{model="mail", listener="http"}', values: 0x15}
    alert_rule_test:
      - {alertname: ExpertPoolRequestsFailing, eval_time: 10m}
      - alertname: ExpertPoolRequestsFailing
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, model: mail, listener: spamd}
            exp_annotations:
              summary: 10% of spamd requests to mail fail.
              runbook: docs/runbook.md#expertpoolrequestsfailing

  - name: three records that wait, not thousands that move, an idle topic or one made anew
    interval: 1m
    input_series:
      - {series: 'expert_pool_lag_records{model="news", topic="labeled"}', values: 0 3x15}
      - {series: 'expert_pool_appended_records_total{model="news", topic="labeled"}', values: 100 103x15}
      - {series: 'expert_pool_lag_records{model="news", topic="unlabeled"}', values: 50000x15}
      - {series: 'expert_pool_appended_records_total{model="news", topic="unlabeled"}', values: 50000+60000x15}
      - {series: 'expert_pool_lag_records{model="idle", topic="labeled"}', values: 0x15}
      - {series: 'expert_pool_appended_records_total{model="idle", topic="labeled"}', values: 100x15}
      - {series: 'expert_pool_lag_records{model="idle", topic="unlabeled"}', values: 0x15}
      - {series: 'expert_pool_appended_records_total{model="idle", topic="unlabeled"}', values: 100x4 0x10}
    alert_rule_test:
      - {alertname: ExpertPoolLagging, eval_time: 7m}
      - alertname: ExpertPoolLagging
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, model: news, topic: labeled}
            exp_annotations:
              summary: 3 labeled records of news are waiting, some for over 5 minutes.
              runbook: docs/runbook.md#expertpoollagging

  - name: no learner, not a handover or a missing trainer
    interval: 1m
    input_series:
      - {series: 'expert_pool_lease_held{model="news", role="learner"}', values: 1 0x10}
      - {series: 'expert_pool_lease_held{model="mail", role="learner"}', values: 1 0 1x10}
      - {series: 'expert_pool_lease_held{model="mail", role="trainer"}', values: 0x10}
    alert_rule_test:
      - {alertname: ExpertPoolNoLearner, eval_time: 5m}
      - alertname: ExpertPoolNoLearner
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, model: news}
            exp_annotations:
              summary: No learner is running for news.
              runbook: docs/runbook.md#expertpoolnolearner

  - name: many dead letters, not one in a thousand
    interval: 1m
    input_series:
      - {series: 'expert_pool_records_total{model="news", role="learner"}', values: 0+100x10}
      - {series: 'expert_pool_dead_letters_total{model="news", role="learner"}', values: 0+5x10}
      - {series: 'expert_pool_records_total{model="news", role="classifier"}', values: 0+5000x10}
      - {series: 'expert_pool_dead_letters_total{model="news", role="classifier"}', values: 0+5x10}
    alert_rule_test:
      - {alertname: ExpertPoolDeadLetters, eval_time: 5m}
      - alertname: ExpertPoolDeadLetters
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, model: news, role: learner}
            exp_annotations:
              summary: The learner of news is setting aside 5% of its records.
              runbook: docs/runbook.md#expertpooldeadletters

  - name: feedback that keeps missing its documents, not duplicates or one mistyped id
    interval: 1m
    input_series:
      - {series: 'expert_pool_outcomes_total{model="news", outcome="learned"}', values: 0+8x25}
      - {series: 'expert_pool_outcomes_total{model="news", outcome="unknown_id"}', values: 0+2x25}
      - {series: 'expert_pool_outcomes_total{model="mail", outcome="duplicate"}', values: 0+1x25}
      - {series: 'expert_pool_outcomes_total{model="mail", outcome="unknown_id"}', values: 0 1x25}
    alert_rule_test:
      - {alertname: ExpertPoolFeedbackRefused, eval_time: 20m}
      - alertname: ExpertPoolFeedbackRefused
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning, model: news}
            exp_annotations:
              summary: 20% of the labels for news teach it nothing.
              runbook: docs/runbook.md#expertpoolfeedbackrefused

  - name: a lasting fall in quality, once for all workers, not a wobble
    interval: 1m
    input_series:
      - {series: 'expert_pool_quality_drift_ratio{model="news", instance="a"}', values: 0 0.6x10}
      - {series: 'expert_pool_quality_drift_ratio{model="news", instance="b"}', values: 0 0.6x10}
      - {series: 'expert_pool_quality_drift_ratio{model="mail", instance="c"}', values: 0 0.3 0.2x10}
    alert_rule_test:
      - {alertname: ExpertPoolQualityDropped, eval_time: 5m}
      - alertname: ExpertPoolQualityDropped
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, model: news}
            exp_annotations:
              summary: news has lost 60% of its usual F1.
              runbook: docs/runbook.md#expertpoolqualitydropped

  - name: a teacher who stays at odds with the rest, not one whom others soon bear out
    interval: 1m
    input_series:
      - {series: 'expert_pool_teacher_disputed_labels{model="mail", teacher="{{ 1 }}", instance="a"}', values: _ 30x10}
      - {series: 'expert_pool_teacher_disputed_labels{model="mail", teacher="{{ 1 }}", instance="b"}', values: _ 30x10}
      - {series: 'expert_pool_teacher_disputed_labels{model="mail", teacher="early", instance="a"}', values: _ 12 12 stale}
    alert_rule_test:
      - {alertname: ExpertPoolTeacherDisagrees, eval_time: 5m}
      - alertname: ExpertPoolTeacherDisagrees
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, model: mail, teacher: "{{ 1 }}"}
            exp_annotations:
              summary: Teacher "{{ 1 }}" of mail has lately given 30 disputed labels.
              runbook: docs/runbook.md#expertpoolteacherdisagrees

  - name: a lasting move in the share tagged, once for all workers, not a burst or the swing from day to night
    interval: 1m
    input_series:
      - {series: 'expert_pool_tagged_move_ratio{model="mail", instance="a"}', values: 1 10x20}
      - {series: 'expert_pool_tagged_move_ratio{model="mail", instance="b"}', values: 1 10x20}
      - {series: 'expert_pool_tagged_move_ratio{model="burst", instance="c"}', values: 1 10x5 2x15}
      - {series: 'expert_pool_tagged_move_ratio{model="night", instance="d"}', values: 1 5x20}
    alert_rule_test:
      - {alertname: ExpertPoolTaggedShareMoved, eval_time: 15m}
      - alertname: ExpertPoolTaggedShareMoved
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, model: mail}
            exp_annotations:
              summary: The share of documents that mail tags has moved sharply.
              runbook: docs/runbook.md#expertpooltaggedsharemoved

  - name: versions that stay poor, not one that the next retrain mends
    interval: 1m
    input_series:
      - {series: 'expert_pool_version_held_back{model="news"}', values: 0 1x35}
      - {series: 'expert_pool_version_held_back{model="mail"}', values: 0 1x5 0x30}
    alert_rule_test:
      - {alertname: ExpertPoolVersionHeldBack, eval_time: 30m}
      - alertname: ExpertPoolVersionHeldBack
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning, model: news}
            exp_annotations:
              summary: The newest version of news was too poor to go live.
              runbook: docs/runbook.md#expertpoolversionheldback

  - name: changes with no retrain, not a busy model that retrains or an idle one that need not
    interval: 1m
    input_series:
      - {series: 'expert_pool_untrained_changes{model="news"}', values: 5x45}
      - {series: 'expert_pool_retrain_timestamp_seconds{model="news"}', values: 0x45}
      - {series: 'expert_pool_untrained_changes{model="busy"}', values: 500x45}
      - {series: 'expert_pool_retrain_timestamp_seconds{model="busy"}', values: 0+60x45}
      - {series: 'expert_pool_untrained_changes{model="idle"}', values: 0x45}
      - {series: 'expert_pool_retrain_timestamp_seconds{model="idle"}', values: 0x45}
    alert_rule_test:
      - {alertname: ExpertPoolRetrainOverdue, eval_time: 39m}
      - alertname: ExpertPoolRetrainOverdue
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, model: news}
            exp_annotations:
              summary: news has changes that no retrain has seen for half an hour.
              runbook: docs/runbook.md#expertpoolretrainoverdue
