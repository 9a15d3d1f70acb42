require("node:http")
  .createServer((_, response) => response.end(`${process.env.GREETING}\n`))
  .listen(Number(process.env.PORT), "127.0.0.1")
