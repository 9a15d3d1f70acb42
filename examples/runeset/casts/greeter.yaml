configmap:
  name: {{ context:releaseName }}
  data:
    GREETING: {{ values:greeting }}
    PORT: {{ values:port }}

service:
  name: {{ context:releaseName }}
  process:
    command: node
    args:
      - --eval
      - {{ file: templates/server.js }}
  envFrom: configmap:{{ context:releaseName }}
  ports:
    - name: http
      port: {{ values:port }}
  health:
    readiness:
      type: http
      port: {{ values:port }}
      intervalSeconds: 1
