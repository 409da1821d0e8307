apiVersion: 1
providers:
  - name: expert-pool
    type: file
    options:
      path: /etc/grafana/dashboards
