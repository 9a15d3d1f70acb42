import { hash } from "node:crypto"
import { readdir, readFile } from "node:fs/promises"
import type { ServerResponse } from "node:http"
import { extname } from "node:path"
import { problem } from "../contract/problem.ts"
import { sendProblem } from "./respond.ts"

/** Beside the folder of the program, which this module is bundled into. */
const FOLDER = new URL("../ui/", import.meta.url)

const TYPES: Readonly<Record<string, string>> = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".txt": "text/plain; charset=utf-8",
  ".svg": "image/svg+xml",
  ".woff2": "font/woff2",
}

/** Nothing inline, nothing from elsewhere, and no way for a script to turn text into markup. */
const POLICY = [
  "default-src 'none'",
  ...["script", "style", "font", "img", "connect"].map((kind) => `${kind}-src 'self'`),
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
].join("; ")

const HEADERS = {
  "content-security-policy": POLICY,
  "cross-origin-opener-policy": "same-origin",
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  "cache-control": "no-cache",
}

const pageAt = (path: string): string => `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Runelog</title>
<link rel="icon" href="${path}/icon.svg">
<link rel="stylesheet" href="${path}/style.css">
<script type="module" src="${path}/app.js"></script>
<noscript>The dashboard needs JavaScript.</noscript>
</html>
`

interface Asset {
  readonly type: string | undefined
  readonly body: Buffer
  readonly etag: string
}

const assetOf = (name: string, body: Buffer): Asset => ({
  type: TYPES[extname(name)],
  body,
  etag: `"${hash("sha256", body, "base64url")}"`,
})

/** Read once, so that a request names a key and never a path. */
const ASSETS = new Map<string, Asset>()
for (const name of await readdir(FOLDER)) ASSETS.set(name, assetOf(name, await readFile(new URL(name, FOLDER))))

export function sendDashboard(response: ServerResponse, path: string, file: string | undefined): void {
  const asset = file ? ASSETS.get(file) : assetOf("index.html", Buffer.from(pageAt(path)))
  if (!asset) sendProblem(response, problem("NotFound", "The dashboard has no such file."))
  else {
    const { type, body, etag } = asset
    if (response.req.headers["if-none-match"] === etag) response.writeHead(304, { ...HEADERS, etag }).end()
    else response.writeHead(200, { ...HEADERS, etag, "content-type": type, "content-length": body.length }).end(body)
  }
}
