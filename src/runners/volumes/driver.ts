import type { Readable } from "node:stream"
import type { DriverName } from "../../../domain/volume/class-model.ts"
import type { Copy } from "../../../domain/volume/model.ts"
import type { Bind } from "../runtime.ts"

export type Source = Pick<Bind, "source" | "isFile" | "plugin">

/** Keeps copies of volumes on one node. Every call can be repeated. `CannotStart` is a fault that will not pass. */
export interface Driver {
  /** Makes an empty one, unless it is there, and says where it is. */
  provision(copy: Copy): Promise<string>
  /** It fails if the copy is gone, and makes none. */
  locate(copy: Copy): Promise<Source>
  /** Hands its files to `use`, as a tar archive. */
  archive(copy: Copy, signal: AbortSignal, use: (archive: Readable) => Promise<void>): Promise<void>
  remove(copy: Copy): Promise<void>
}

export type Drivers = Readonly<Record<DriverName, Driver>>
