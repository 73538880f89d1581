# The demo warehouse, watched and charted: docker compose -f deploy/compose/compose.yaml up
name: tablewatch-demo

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-tablewatch: &tablewatch
  <<: *confined
  build:
    context: ../..
    dockerfile: deploy/container/Dockerfile

services:
  tablewatch:
    <<: *tablewatch
    command: [demo, --dir, /var/lib/tablewatch/demo, --listen, "0.0.0.0:9877"]
    ports: ["127.0.0.1:9877:9877"]
    restart: unless-stopped

  # Writes the dashboards, rules and provisioning files at each start, then exits.
  dashboards:
    <<: *tablewatch
    command: [dashboards, --out, /var/lib/tablewatch, --dashboards-path, /generated/dashboards]
    volumes: ["generated:/var/lib/tablewatch"]
    network_mode: none

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - generated:/generated:ro
    ports: ["127.0.0.1:9090:9090"]
    depends_on:
      dashboards: {condition: service_completed_successfully}
    restart: unless-stopped

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.0
    environment:
      GF_PATHS_PROVISIONING: /generated/provisioning
      # Anyone who reaches the port may look, and there is no account with a default password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
    volumes:
      - generated:/generated:ro
      - grafana:/var/lib/grafana
    tmpfs: [/tmp]
    ports: ["127.0.0.1:3000:3000"]
    depends_on:
      dashboards: {condition: service_completed_successfully}
    restart: unless-stopped

volumes:
  generated:
  grafana:
