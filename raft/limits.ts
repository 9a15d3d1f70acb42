import type { Timing } from "./api.ts"

const KiB = 1024
const MiB = 1024 * KiB

export const DEFAULT_TIMING: Timing = { heartbeatMs: 50, electionMinMs: 300, electionMaxMs: 500, readTimeoutMs: 1500 }

export const MAX_RECORD_BYTES = 32 * MiB
/** A record larger than this travels in pieces, as a snapshot does. */
export const MAX_APPEND_BYTES = 768 * KiB
export const MAX_WRITE_BYTES = 8 * MiB
/** A member whose write takes longer leaves the lead to others. */
export const WRITE_PATIENCE_MS = 3_000

/** Per follower, so that a frozen one cannot fill the transport's buffers. */
export const MAX_UNACKNOWLEDGED_BYTES = 4 * MiB
export const MAX_UNACKNOWLEDGED_APPENDS = 512
export const PIECE_BYTES = 256 * KiB
export const MAX_UNACKNOWLEDGED_PIECES = 8
export const SHIPMENT_PATIENCE_MS = 10_000

/** From this rate of records and read rounds on, a leader holds back what no majority needs, for this long at most. */
export const BUSY_EXCHANGES_PER_TICK = 4
export const LINGER_MS = 20

/** Records not yet applied. Beyond this a leader refuses proposals and a follower withholds acknowledgements. */
export const MAX_BACKLOG_BYTES = 64 * MiB
/** Kept in memory behind the snapshot, so that a slightly slow follower needs no snapshot. */
export const TAIL_BYTES = 8 * MiB
/** Kept behind the snapshot for a follower that is catching up. */
export const MAX_HELD_TAIL_BYTES = 256 * MiB

/** Each batch serves any number of callers. */
export const MAX_READ_BATCHES = 4096
export const MAX_APPLY_SLICE_RECORDS = 1024
export const MAX_APPLY_SLICE_MS = 8
