import { readFileSync, realpathSync, statSync } from "node:fs"
import { isAbsolute, join, relative, resolve, sep } from "node:path"
import { MAX_REQUEST_BYTES } from "../../../domain/core/limits.ts"
import { Faulty } from "../fault.ts"
import { oversized, type Source, sourceOf, unreadable } from "../sources.ts"

export function isInside(directory: string, path: string): boolean {
  const way = relative(directory, path)
  return way !== ".." && !way.startsWith(`..${sep}`) && !isAbsolute(way)
}

/** A directory that nothing read from it may leave, by its path or by a link. */
export class Root {
  readonly directory: string
  readonly #sources = new Map<string, Source>()

  constructor(directory: string) {
    this.directory = directory
  }

  /** `file` begins with the directory, as a listing gives it. */
  confine(file: string): void {
    if (!isInside(this.directory, file) || !isInside(realpathSync(this.directory), realpathSync(file)))
      throw new Faulty({ file, message: "is outside of the runeset" })
  }

  read(path: string): Source {
    const file = isAbsolute(path) ? resolve(path) : join(this.directory, path)
    const source = this.#sources.get(file) ?? this.#load(file)
    this.#sources.set(file, source)
    return source
  }

  #load(file: string): Source {
    try {
      this.confine(file)
      const stats = statSync(file)
      if (!stats.isFile()) throw new Faulty({ file, message: "is not a file" })
      const source = stats.size > MAX_REQUEST_BYTES ? oversized(file) : sourceOf(file, readFileSync(file))
      if (!("text" in source)) throw new Faulty(source)
      return source
    } catch (error) {
      throw error instanceof Faulty ? error : new Faulty(unreadable(file, error))
    }
  }
}
