import { execFileSync } from "node:child_process"
import { once } from "node:events"
import { readFileSync, writeFileSync } from "node:fs"
import http from "node:http"
import https from "node:https"
import { createServer } from "node:net"
import { join } from "node:path"
import { buffer } from "node:stream/consumers"
import { removeDir, scratchDir } from "./rune.ts"

/** The data of a TLS secret: a certificate for these names, signed by `issuer` or by itself. */
export function certificateFor(names, issuer?) {
  const folder = scratchDir()
  const openssl = (...args) => execFileSync("openssl", args, { cwd: folder, stdio: "pipe" })
  const signer = issuer ? ["-CA", "issuer", "-CAkey", "issuer"] : []
  const alternatives = names.map((name) => `${/^[\d.]+$/.test(name) ? "IP" : "DNS"}:${name}`)
  try {
    if (issuer) writeFileSync(join(folder, "issuer"), issuer["tls.crt"] + issuer["tls.key"])
    openssl(
      ...["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "1", ...signer],
      ...["-subj", `/CN=${names[0]}`, "-addext", `subjectAltName=${alternatives}`, "-keyout", "key", "-out", "crt"],
    )
    return {
      "tls.crt": readFileSync(join(folder, "crt"), "utf8"),
      "tls.key": readFileSync(join(folder, "key"), "utf8"),
    }
  } finally {
    removeDir(folder)
  }
}

export async function listening(server, host = "127.0.0.1") {
  await once(server.listen(0, host), "listening")
  return server.address().port
}

/** One that nothing listens on. */
export async function freePort() {
  const server = createServer()
  const port = await listening(server)
  await once(server.close(), "close")
  return port
}

/** One request on a connection of its own, to a loopback address whatever the `host`. With `tls`, it is HTTPS. */
export function visit(port, host, path = "/", { body, tls, headers, address = "127.0.0.1", ...options } = {}) {
  const secure = tls && { servername: host, ...tls }
  return new Promise((resolve, reject) => {
    const all = { host: address, port, path, headers: { host, ...headers }, agent: false, ...secure, ...options }
    const request = (tls ? https : http).request(all, (response) => {
      const certificate = response.socket.getPeerCertificate?.()
      buffer(response).then(
        (bytes) =>
          resolve({ status: response.statusCode, headers: response.headers, bytes, text: `${bytes}`, certificate }),
        reject,
      )
    })
    request.on("error", reject).end(body)
  })
}
