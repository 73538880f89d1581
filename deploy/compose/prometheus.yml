global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [/generated/rules/tablewatch.yaml]
scrape_configs:
  - job_name: tablewatch
    static_configs:
      - targets: ["tablewatch:9877"]
