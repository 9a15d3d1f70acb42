import type { Event } from "../entry.ts"

/** The newest format of entries and snapshots that this program knows. */
export const FORMAT_VERSION = 1

/** For each type of event that has changed since format 1: the lowest format whose programs can fold a given one. */
export const FORMAT_NEEDED: { readonly [One in Event as One["type"]]?: (event: One) => number } = {}
