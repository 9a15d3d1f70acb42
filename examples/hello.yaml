# A web server that runs as a plain process, so it needs no Docker.
service:
  name: hello
  process:
    command: node
    args:
      - --eval
      - |
        const { RUNE_INSTANCE_ID, HELLO_SERVICE_PORT, GREETING } = process.env
        require("node:http")
          .createServer((request, response) => {
            console.log(request.method, request.url)
            response.end(`${GREETING} from instance ${RUNE_INSTANCE_ID}\n`)
          })
          .listen(HELLO_SERVICE_PORT, "127.0.0.1", () => console.log("listening"))
  env:
    GREETING: Hello
  ports:
    - name: http
      port: 7870
