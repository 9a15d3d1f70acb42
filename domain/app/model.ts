import type { Envelope, Ref } from "../core/envelope.ts"
import { Table } from "../core/table.ts"
import type { AppSpec } from "./app-spec.ts"

export const EDITIONS_KEPT = 20

/** One published text of a spec. */
export interface Edition {
  readonly version: string
  /** How many earlier editions had the same version. */
  readonly repeat: number
  readonly spec: AppSpec
}

/** A spec in the catalogue. */
export interface Listing extends Envelope {
  readonly latest: Edition
  /** Newest first. */
  readonly earlier: readonly Edition[]
}

export type AppEvent =
  { type: "AppSpecPublished"; id: string; name: string; edition: Edition } | { type: "AppSpecDeleted"; name: string }

export const versionOf = ({ version, repeat }: Edition): string => (repeat > 0 ? `${version}-${repeat}` : version)

export const editionsOf = ({ latest, earlier }: Listing): Edition[] => [latest, ...earlier]

/** The secret with an app's values, and the key that has them as they were answered. */
export const secretOfApp = ({ namespace, name }: Ref): Ref => ({ namespace, name: `${name}-config` })
export const ANSWERS_KEY = "values.json"

/** On the secret of an app that has generated values. It names the app. */
export const GENERATED_LABEL = "rune.io/generated-for"

export const appSpecs = Table.empty<Listing>({ key: ({ name }) => name })
