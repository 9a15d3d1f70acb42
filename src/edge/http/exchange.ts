import type { Socket } from "node:net"
import type { Duplex, Writable } from "node:stream"
import type { Dispatcher } from "undici"
import type { HttpRule } from "../../../domain/ingress/route-spec.ts"
import type { Aim, Backend, Backends } from "../backends.ts"
import { join } from "../join.ts"
import type { IngressSettings } from "../protocol.ts"
import type { Place } from "../router.ts"
import { compressor, gzipHeaders, MIN_GZIP_BYTES } from "./gzip.ts"
import { ruled, UNRELAYED_RESPONSE_HEADERS, withoutListed } from "./headers.ts"
import { Upload } from "./upload.ts"
import { answer, hasBody, isHttp2, type Request, type Response } from "./visit.ts"

/** How many other backends are tried after failures that it is always safe to repeat. */
const SAFE_RETRIES = 3
const SAFE_METHODS = ["GET", "HEAD", "OPTIONS", "PUT", "DELETE"]
const DEFAULT_RETRY_ON = [502, 503, 504]

const JOINED_BYTES = 4096

const BAD_GATEWAY = [502, "The service could not be reached, or broke off.\n"] as const
const TIMED_OUT = [504, "The service did not answer in time.\n"] as const

/** A request that was let in, and where it goes. */
export interface Passage {
  readonly place: Place
  readonly spec: HttpRule
  readonly aim: Aim
  readonly path: string
  readonly headers: string[]
  readonly isWebSocket: boolean
}

/** One try at one backend. Once it is given up, whatever undici still says about it is ignored. */
class Attempt implements Dispatcher.DispatchHandlers {
  /** Set once the request has a connection, from when the backend may have seen it. */
  abort: ((error?: Error) => void) | undefined
  private isOver = false

  constructor(
    private readonly exchange: Exchange,
    readonly backend: Backend,
  ) {}

  giveUp(): void {
    if (this.isOver) return
    this.isOver = true
    this.abort?.()
  }

  onConnect(abort: (error?: Error) => void): void {
    this.abort = abort
    if (this.isOver) abort()
  }

  onHeaders(status: number, headers: Buffer[], resume: () => void): boolean {
    if (status >= 200) this.exchange.begin(status, headers, resume)
    return true
  }

  onUpgrade(_: number, headers: Buffer[] | string[] | null, socket: Duplex): void {
    this.isOver = true
    this.exchange.tunnel(headers as Buffer[], socket as Socket)
  }

  onData(chunk: Buffer): boolean {
    return this.exchange.relay(chunk)
  }

  onComplete(): void {
    this.isOver = true
    this.exchange.complete()
  }

  onError(error: Error): void {
    if (this.isOver) return
    this.isOver = true
    this.exchange.recover(this, (error as NodeJS.ErrnoException).code)
  }
}

/** Carries one request to a backend, and its answer back. It is the hot path, so it makes no promise. */
export class Exchange {
  private readonly startedAt = performance.now()
  private readonly upload: Upload | undefined
  private attempt: Attempt | undefined
  private tried: Backend[] | undefined
  private retries = 0
  private status = 0
  /** Of the response's body, if it is known and passes unchanged. */
  private bytesLeft = Number.NaN
  private last: Buffer | undefined
  private sink: Writable
  private resume: (() => void) | undefined
  private deadline: NodeJS.Timeout | undefined
  /** For the attempt, and then for a client that reads slowly. */
  private patience: NodeJS.Timeout | undefined
  private isOver = false

  constructor(
    private readonly request: Request,
    private readonly response: Response,
    private readonly passage: Passage,
    private readonly backends: Backends,
    private readonly limits: IngressSettings,
  ) {
    this.sink = response
    this.upload = hasBody(request)
      ? new Upload(request, limits, (status, text) => this.refuse(status, text))
      : undefined
  }

  start(): void {
    const { aim, spec } = this.passage
    const backend = this.backends.rotationOf(aim).next()
    if (spec.timeout) this.deadline = setTimeout(() => this.fail(...TIMED_OUT), spec.timeout)
    this.response.on("close", () => this.close())
    if (backend) this.send(backend)
    else this.fail(503, "The service has no ready instance.\n")
  }

  begin(status: number, raw: readonly Buffer[], resume: () => void): void {
    const { request, response, passage } = this
    const { retries } = passage.spec
    if (this.patience) clearTimeout(this.patience)
    if (retries && (retries.retryOn ?? DEFAULT_RETRY_ON).includes(status) && this.retryByPolicy()) return
    const relayed: string[] = []
    let connection: string | undefined
    let length = Number.NaN
    for (let at = 0; at < raw.length; at += 2) {
      const name = (raw[at] as Buffer).toString("latin1")
      const value = (raw[at + 1] as Buffer).toString("latin1")
      const lower = name.toLowerCase()
      if (lower === "connection") connection = value
      else if (lower === "content-length") length = Number(value)
      if (!UNRELAYED_RESPONSE_HEADERS.has(lower)) relayed.push(name, value)
    }
    const headers = ruled(withoutListed(relayed, connection), passage.spec, request)
    const zipped =
      length < MIN_GZIP_BYTES || passage.place.site.gzip === false ? undefined : gzipHeaders(request, status, headers)
    response.writeHead(status, zipped ?? headers)
    this.status = status
    this.resume = resume
    if (zipped) {
      const gzip = compressor().on("error", () => response.destroy())
      gzip.pipe(response)
      this.sink = gzip
    } else this.bytesLeft = length
    if (Number.isNaN(length)) response.flushHeaders()
  }

  relay(chunk: Buffer): boolean {
    this.bytesLeft -= chunk.length
    if (this.bytesLeft === 0) this.last = chunk
    else if (chunk.length > 0 && !this.sink.write(chunk)) {
      this.awaitReader()
      return false
    }
    return true
  }

  complete(): void {
    if (this.deadline) clearTimeout(this.deadline)
    void this.upload?.drain()
    // Answers that arrived together leave together, which wakes their clients less often.
    setImmediate(() => this.end())
  }

  tunnel(raw: readonly Buffer[], far: Socket): void {
    const near = this.request.socket
    const headers = ruled(
      raw.map((text) => text.toString("latin1")),
      this.passage.spec,
      this.request,
    )
    const lines = headers.map((text, at) => (at % 2 === 0 ? `${text}: ` : `${text}\r\n`))
    this.status = 101
    this.close()
    this.response.detachSocket(near)
    near.write(`HTTP/1.1 101 Switching Protocols\r\n${lines.join("")}\r\n`, "latin1")
    join(near, far)
  }

  /** A request that never left can go elsewhere. One that did is repeated only if that is harmless, or the rule says so. */
  recover({ abort, backend }: Attempt, code: string | undefined): void {
    if (code === "UND_ERR_INVALID_ARG") this.fail(400, "The request is malformed.\n")
    // It may state the length of the body that it leaves out, which undici takes for a broken answer.
    else if (this.status === 304) this.complete()
    else if (this.status !== 0) this.fail(...BAD_GATEWAY)
    else if (code === "UND_ERR_HEADERS_TIMEOUT") this.timeOut()
    else {
      if (!abort) backend.shun()
      const isHarmless = !abort || SAFE_METHODS.includes(this.request.method ?? "")
      const isSpare = (this.tried?.length ?? 0) < SAFE_RETRIES
      if (!(isHarmless && isSpare && this.retry(abort !== undefined)) && !this.retryByPolicy())
        this.fail(...BAD_GATEWAY)
    }
  }

  private end(): void {
    const { sink, response, last } = this
    if (this.isOver) return
    // Node joins text to the head, and writes the two as one.
    if (last && last.length <= JOINED_BYTES) sink.end(last.toString("latin1"), "latin1")
    else sink.end(last)
    if (sink !== response || response.writableLength > 0) this.awaitReader()
  }

  private send(backend: Backend): void {
    const { path, headers, spec, isWebSocket } = this.passage
    const perTry = spec.retries?.perTryTimeout
    if (this.patience) clearTimeout(this.patience)
    if (perTry) this.patience = setTimeout(() => this.timeOut(), perTry)
    this.attempt = new Attempt(this, backend)
    const options = {
      method: this.request.method as Dispatcher.HttpMethod,
      path,
      headers,
      body: (this.upload ?? null) as Dispatcher.DispatchOptions["body"],
      // Otherwise undici works one out for every request, even without TLS.
      servername: "unused",
      upgrade: isWebSocket ? "websocket" : null,
      headersTimeout: spec.timeout || perTry ? 0 : this.limits.idleTimeoutMs,
    }
    backend.connections().dispatch(options, this.attempt)
  }

  private retry(mayRepeatBackend: boolean): boolean {
    if (this.upload?.canReplay === false || !this.attempt) return false
    const rotation = this.backends.rotationOf(this.passage.aim)
    this.tried = [...(this.tried ?? []), this.attempt.backend]
    const backend = rotation.next(this.tried) ?? (mayRepeatBackend ? rotation.next() : undefined)
    if (!backend) return false
    this.attempt.giveUp()
    this.passage.place.account.retries++
    this.send(backend)
    return true
  }

  private retryByPolicy(): boolean {
    return this.retries++ < (this.passage.spec.retries?.attempts ?? 0) && this.retry(true)
  }

  private timeOut(): void {
    if (!this.retryByPolicy()) this.fail(...TIMED_OUT)
  }

  private awaitReader(): void {
    clearTimeout(this.patience)
    this.patience = setTimeout(() => this.cut(), this.limits.idleTimeoutMs)
    this.sink.once("drain", () => {
      clearTimeout(this.patience)
      this.resume?.()
    })
  }

  /** For the client's own fault, which may show only after it has had its answer. */
  private refuse(status: number, text: string): void {
    if (this.status === 0) this.fail(status, text)
    else this.request.destroy()
  }

  private fail(status: number, text: string): void {
    if (this.isOver) return
    this.attempt?.giveUp()
    if (this.status !== 0) this.cut()
    else {
      this.status = status
      // Those of a response that could not be relayed.
      for (const name of this.response.getHeaderNames()) this.response.removeHeader(name)
      answer(this.request, this.response, status, text, ruled([], this.passage.spec, this.request))
      this.close()
    }
  }

  /** Breaks the response off, so that a part never looks whole. */
  private cut(): void {
    this.response.destroy(isHttp2(this.request) ? new Error("The response was cut off.") : undefined)
    this.close()
  }

  private close(): void {
    if (this.isOver) return
    this.isOver = true
    this.attempt?.giveUp()
    if (this.deadline) clearTimeout(this.deadline)
    if (this.patience) clearTimeout(this.patience)
    if (this.sink !== this.response) this.sink.destroy()
    // A client that left before its answer counts as its own error.
    this.passage.place.account.record(this.status || 499, performance.now() - this.startedAt)
  }
}
