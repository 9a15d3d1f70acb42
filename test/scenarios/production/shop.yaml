# What the scenario casts. It makes each update by editing this text.
secrets:
  - name: passwords
    data:
      redis: ${SHOP_PASSWORD}
      postgres: ${SHOP_PASSWORD}
      redis.conf: requirepass ${SHOP_PASSWORD}

configmaps:
  - name: nginx
    data:
      nginx.conf: |
        pid /tmp/nginx.pid;
        error_log stderr notice;
        events {}
        http {
          access_log off;
          client_body_timeout 10m;
          client_body_temp_path /tmp/body;
          proxy_temp_path /tmp/proxy;
          fastcgi_temp_path /tmp/fastcgi;
          uwsgi_temp_path /tmp/uwsgi;
          scgi_temp_path /tmp/scgi;
          server {
            listen 8080;
            location = /healthz { return 200; }
            location = / { return 200 "Welcome from $hostname"; }
            location /uploads/ { root /tmp; dav_methods PUT; create_full_put_path on; }
          }
        }

services:
  - name: web
    image: 10.77.0.4:5000/nginx:1
    scale: 3
    dependencies: [cache, db]
    user: nginx
    readOnlyRoot: true
    tmpfs: [/tmp]
    ports:
      - { name: http, port: 80, targetPort: 8080 }
    configmapMounts:
      - { name: nginx, mountPath: /etc/nginx }
    initSteps:
      - { name: check-config, image: 10.77.0.4:5000/nginx:1, command: nginx, args: [-t], restartPolicy: Never }
    health:
      readiness: { type: http, port: 8080, path: /healthz, intervalSeconds: 1 }
      liveness: { type: tcp, port: 8080 }
    resources:
      cpu: { request: 100m, limit: 500m }
      memory: { limit: 64Mi }
    ulimits: { nofile: 4096 }
    securityContext: { capDrop: [ALL] }
    stopSignal: SIGQUIT
    stopGracePeriodSeconds: 120

  - name: cache
    image: 10.77.0.4:5000/redis:1
    scale: 2
    args: [/run/secrets/redis.conf, --maxmemory, 32mb]
    user: redis
    workingDir: /data
    readOnlyRoot: true
    tmpfs: [/data]
    ports:
      - { name: redis, port: 6379 }
    env:
      REDISCLI_AUTH: "{{ secret:passwords/redis }}"
    secretMounts:
      - name: passwords
        mountPath: /run/secrets
        items: [{ key: redis.conf, path: redis.conf }]
    health:
      readiness: { type: exec, command: [redis-cli, -e, ping], intervalSeconds: 2 }
      liveness: { type: tcp, port: 6379 }
    resources:
      memory: { limit: 128Mi }

  - name: db
    image: 10.77.0.4:5000/postgres:1
    args: [-c, shared_buffers=32MB]
    user: postgres
    readOnlyRoot: true
    tmpfs: [/var/run/postgresql, { path: /var/lib/postgresql, size: 256Mi }]
    shmSize: 128Mi
    ports:
      - { name: postgres, port: 5432 }
    env:
      POSTGRES_PASSWORD_FILE: /run/secrets/password
      PGPASSWORD: "{{ secret:passwords/postgres }}"
    secretMounts:
      - name: passwords
        mountPath: /run/secrets
        items: [{ key: postgres, path: password }]
    health:
      readiness: { type: exec, command: [pg_isready, --host, 127.0.0.1], intervalSeconds: 2 }
      liveness: { type: exec, command: [pg_isready], initialDelaySeconds: 120 }
    resources:
      memory: { request: 128Mi, limit: 512Mi }
    stopSignal: SIGINT
    stopGracePeriodSeconds: 60
