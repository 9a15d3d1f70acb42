import { hash } from "node:crypto"
import * as Result from "effect/Result"
import type { BlobHolder } from "../../../domain/blob/holder.ts"
import type { BlobRef } from "../../../domain/blob/model.ts"
import { CLUSTER } from "../../../domain/cluster/model.ts"
import { nodeIdOfMember } from "../../../domain/node/model.ts"
import type { State } from "../../../domain/state.ts"
import { messageOf } from "../../contract/thrown.ts"
import { Bell } from "../../ports/bell.ts"
import { BlobError } from "../../ports/blobs.ts"
import type { Link } from "../../ports/link.ts"
import type { Commit, Replica } from "../../ports/replica.ts"
import { ServerOrder } from "../../ports/server-order.ts"
import { type Cancel, every, type Time } from "../../ports/time.ts"
import { serversOf } from "../roster.ts"
import { orNever, readFrom } from "./client.ts"
import {
  CHUNK_BYTES,
  CopyBlob,
  HasBlobs,
  KeepSmallBlob,
  PutBlob,
  PutSmallBlob,
  ReadBlob,
  SMALL_CALL,
} from "./contract.ts"
import { type BlobFiles, type Chunks, isDigest } from "./files.ts"
import { References } from "./references.ts"

/** How long a blob that no row refers to is kept after it was put. */
const GRACE_MS = 60 * 60_000
/** The same once its row has let it go, when only a put of the same bytes could still need it. */
const RELEASED_GRACE_MS = 5 * 60_000
const SURVEY_EVERY_MS = 60_000
const RETRY_AFTER_MS = 2_000

interface Parts {
  readonly replica: Pick<Replica["Service"], "raft" | "state" | "current" | "subscribe">
  readonly files: BlobFiles
  readonly holders: readonly BlobHolder[]
  readonly link: Link["Service"]
  readonly time: Time["Service"]
}

/** A server's part in the blob store: it takes and serves blobs, fetches what it lacks, and drops what nobody holds. */
export class BlobKeeper {
  private references: References
  /** Referred to, and not yet seen to be here. */
  private readonly unchecked = new Set<string>()
  /** Referred to, and not to be had at the last try. */
  private readonly lacking = new Map<string, string>()
  private readonly fetching = new Map<string, Promise<void>>()
  /** When each lost its last row. */
  private readonly released = new Map<string, number>()
  private backups = 0
  private readonly spreading: string[] = []
  private readonly bell: Bell
  private readonly sources: ServerOrder
  private isClosed = false
  private readonly stops: readonly Cancel[]

  constructor(private readonly parts: Parts) {
    const { replica, holders, link, time } = parts
    this.bell = new Bell(time)
    this.sources = new ServerOrder(link.self, () => serversOf(replica.state()).map(({ id }) => id))
    this.references = new References(holders, replica.state())
    this.stops = [
      link.provide(PutBlob, (_, __, ___, input) => this.take(input)),
      link.handle(PutSmallBlob, (bytes) => this.takeSmall(bytes)),
      link.handle(KeepSmallBlob, (bytes) => this.keep([bytes]).then(() => null)),
      link.provide(ReadBlob, (request, from) => this.serve(request, from)),
      link.provide(CopyBlob, (digest, from) => this.copy(digest, from)),
      link.handle(HasBlobs, (index) => replica.state().index >= index && this.unchecked.size === 0),
      replica.subscribe((commit) => this.follow(commit)),
      every(time, SURVEY_EVERY_MS, () => void this.survey()),
    ]
    void this.survey()
    void this.repair()
  }

  close(): void {
    for (const stop of this.stops) stop()
    this.isClosed = true
    this.bell.ring()
  }

  alarms(): string[] {
    const [first] = this.lacking
    if (!first) return []
    const holder = this.references.holderOf(first[0])
    return [`This server lacks ${this.lacking.size} of the stored blobs, such as that of ${holder}. ${first[1]}`]
  }

  /** Fetches all that a state refers to. Gives why it could not, if it could not. */
  async gather(state: State): Promise<string | undefined> {
    const references = new References(this.parts.holders, state)
    for (const digest of references.digests()) {
      const failure = await this.ensure(digest)
      if (failure) return `The data of ${references.holderOf(digest)} is missing. ${failure}`
    }
    return undefined
  }

  /** Each blob that a state refers to. Nothing is collected until the last has been read. */
  async *everyBlob(state: State): AsyncGenerator<AsyncIterable<Uint8Array>> {
    const { holders, link } = this.parts
    this.backups += 1
    try {
      for (const digest of new References(holders, state).digests()) yield readFrom(link, this.sources, digest)
    } finally {
      this.backups -= 1
    }
  }

  private follow(commit: Commit | undefined): void {
    const { holders, replica, time } = this.parts
    const onTurn = (digest: string, isHeld: boolean): void =>
      isHeld ? this.check(digest) : void this.released.set(digest, time.now())
    if (commit) for (const change of commit.changes) this.references.follow(change, onTurn)
    else {
      this.references = new References(holders, replica.state())
      for (const digest of this.references.digests()) this.check(digest)
    }
  }

  private check(digest: string): void {
    this.unchecked.add(digest)
    this.bell.ring()
  }

  private async keep(chunks: Chunks): Promise<BlobRef> {
    const blob = await this.parts.files.write(chunks)
    this.released.delete(blob.digest)
    return blob
  }

  private async *take(input: AsyncIterable<Uint8Array>): AsyncGenerator<"send" | BlobRef> {
    const { link, files } = this.parts
    yield "send"
    const { digest, size } = await this.keep(input)
    this.spreading.push(digest)
    await this.onMajority(async (server) => {
      if (server !== link.self) for await (const _ of link.stream(server, CopyBlob, digest, orNever()));
    }).finally(() => this.spreading.splice(this.spreading.indexOf(digest), 1))
    // Its grace begins now, however long the copies took.
    await files.renew(digest)
    yield { digest, size }
  }

  private async takeSmall(bytes: unknown): Promise<BlobRef> {
    if (!(bytes instanceof Uint8Array) || bytes.length > CHUNK_BYTES) throw new Error("That is not a small blob")
    await this.onMajority(async (server) =>
      Result.getOrThrow(await this.parts.link.call(server, KeepSmallBlob, bytes, SMALL_CALL)),
    )
    return { digest: hash("sha256", bytes), size: bytes.length }
  }

  /** Resolves once a majority of the voters have the blob. The others go on taking it. */
  private onMajority(copyTo: (server: string) => Promise<unknown>): Promise<void> {
    const voters = this.parts.replica.raft.status().members.filter(({ role }) => role === "voter")
    const majority = Math.floor(voters.length / 2) + 1
    return new Promise((resolve, reject) => {
      let [stored, failed] = [0, 0]
      const refuse = (why: string): void => reject(new Error(`A majority of the servers did not take them: ${why}`))
      if (voters.length === 0) refuse("none is known yet")
      for (const { id } of voters)
        copyTo(nodeIdOfMember(id)).then(
          () => ++stored >= majority && resolve(),
          (thrown) => ++failed > voters.length - majority && refuse(messageOf(thrown)),
        )
    })
  }

  private async *copy(digest: string, from: string): AsyncGenerator<"copied"> {
    if (!isDigest(digest)) throw new Error("That is not a digest")
    this.released.delete(digest)
    if (!(await this.parts.files.renew(digest))) await this.fetch(digest, new ServerOrder(from, () => [from]))
    yield "copied"
  }

  private async *serve(request: unknown, from: string): AsyncGenerator<Uint8Array | null> {
    const { digest, offset } = Object(request) as Record<string, unknown>
    if (!isDigest(digest) || !Number.isSafeInteger(offset) || Number(offset) < 0 || !(await this.mayRead(digest, from)))
      return yield null
    for await (const chunk of this.parts.files.read(digest, Number(offset))) {
      if (chunk === null && this.references.has(digest) && !this.lacking.has(digest)) this.check(digest)
      yield chunk
    }
  }

  private async mayRead(digest: string, nodeId: string): Promise<boolean> {
    const { replica, link } = this.parts
    const isAllowed = (state: State): boolean =>
      state.nodes.get(nodeId)?.role === "server" || this.references.concerns(state, digest, nodeId)
    if (nodeId === link.self || isAllowed(replica.state())) return true
    // The node may have heard of the row from a server that is ahead of this one.
    const current = await replica.current()
    if (Result.isFailure(current)) throw new Error(current.failure.message)
    return isAllowed(replica.state())
  }

  private fetch(digest: string, servers: ServerOrder): Promise<void> {
    const { files, link } = this.parts
    const fetched =
      this.fetching.get(digest) ??
      files
        .write(readFrom(link, servers, digest))
        .then(() => {})
        .finally(() => this.fetching.delete(digest))
    this.fetching.set(digest, fetched)
    return fetched
  }

  /** Gives why the blob is not here, if it is not. */
  private async ensure(digest: string): Promise<string | undefined> {
    try {
      if (!(await this.parts.files.has(digest))) await this.fetch(digest, this.sources)
      return undefined
    } catch (thrown) {
      return thrown instanceof BlobError ? thrown.message : `${messageOf(thrown)}.`
    }
  }

  private async repair(): Promise<void> {
    while (!this.isClosed) {
      for (const digest of this.unchecked.size > 0 ? this.unchecked : [...this.lacking.keys()]) {
        if (this.isClosed) return
        const failure = this.references.has(digest) ? await this.ensure(digest) : undefined
        if (failure) this.lacking.set(digest, failure)
        else this.lacking.delete(digest)
        this.unchecked.delete(digest)
      }
      if (this.unchecked.size === 0) await this.bell.wait(this.lacking.size > 0 ? RETRY_AFTER_MS : SURVEY_EVERY_MS)
    }
  }

  private async survey(): Promise<void> {
    const { replica, files, time } = this.parts
    for (const digest of this.references.digests()) this.check(digest)
    // A state that is behind may not have the row yet, and a restored one may lack rows that the operator misses.
    const state = Result.getOrUndefined(await replica.current())
    if (state?.cluster.get(CLUSTER)?.unconfirmed !== false) return
    const now = time.now()
    const cutOffOf = (digest: string): number | undefined => {
      if (this.backups > 0 || this.references.has(digest) || this.spreading.includes(digest)) return undefined
      return now - (this.released.has(digest) ? RELEASED_GRACE_MS : GRACE_MS)
    }
    // What a failing disk keeps is tried again at the next survey.
    await files.collect(cutOffOf).catch(() => {})
    for (const [digest, at] of this.released) if (at < now - RELEASED_GRACE_MS) this.released.delete(digest)
  }
}
