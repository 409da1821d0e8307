global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: expert-pool  # The alerts look for this name.
    static_configs:
      - targets: ["worker:9783"]
