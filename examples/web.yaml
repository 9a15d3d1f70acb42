# Three containers. Each port is published on a free loopback port of its node.
service:
  name: web
  image: nginx:1.27
  scale: 3
  labels:
    tier: front
  ports:
    - name: http
      port: 80
