import { Readable } from "node:stream"
import { finished } from "node:stream/promises"
import type Docker from "dockerode"
import { BOXES } from "../../../domain/keyring/model.ts"
import { type Copy, isShared } from "../../../domain/volume/model.ts"
import { orThrow, type Vault } from "../../ports/vault.ts"
import { launchFailed } from "../faults.ts"
import type { Bind } from "../runtime.ts"
import type { Driver } from "../volumes/driver.ts"
import { complaintOf, inTime, openStream, statusOf, tolerate } from "./engine.ts"
import { labelsOf, type Proprietor } from "./labels.ts"

/** The engine reads a volume only through a container, and makes a container only from an image. */
const EMPTY_IMAGE = "runelog/empty"
const EMPTY_ARCHIVE = Buffer.alloc(1024)

const nameOf = ({ handle }: Copy): string => `rune-${handle}`

/** The engine's refusals are the volume's fault. Its silence is not. */
function refused(error: unknown): never {
  throw statusOf(error) === undefined ? error : launchFailed(`Docker says: ${complaintOf(error)}.`)
}

export const dockerMountOf = ({
  source,
  target,
  isWritable,
  plugin,
  noCopy = false,
  propagation,
}: Bind): Docker.MountSettings => ({
  Type: plugin ? "volume" : "bind",
  Source: source,
  Target: target,
  ReadOnly: !isWritable,
  ...(propagation && { BindOptions: { Propagation: propagation } }),
  ...(plugin && { VolumeOptions: { NoCopy: noCopy, Labels: {}, DriverConfig: plugin } }),
})

/** Leaves the storage to one of Docker's volume drivers. */
export function dockerDriver(engine: () => Docker, proprietor: Proprietor, vault: Vault["Service"]): Driver {
  /** Each probe locates its volumes, and must not depend on a server for that. */
  const opened = new WeakMap<Copy["driverParameters"], Copy["driverParameters"]>()

  async function pluginOf({ handle, driverParameters: sealed }: Copy): Promise<NonNullable<Bind["plugin"]>> {
    if (!opened.has(sealed) && Object.values(sealed).some((text) => text.match(BOXES)))
      opened.set(sealed, orThrow(await vault.secretsOfVolume(handle)).parameters)
    const { driver = "local", shared: _, ...options } = opened.get(sealed) ?? sealed
    return { Name: driver, Options: options }
  }

  async function provision(copy: Copy): Promise<string> {
    const { Name: Driver, Options: DriverOpts } = await pluginOf(copy)
    const body = { Name: nameOf(copy), Driver, DriverOpts, Labels: labelsOf(proprietor) }
    // Given plainly, the client would repeat the options in the URL.
    await engine()
      .createVolume({ _query: {}, _body: body, ...inTime() } as Docker.VolumeCreateOptions)
      .catch(refused)
    return nameOf(copy)
  }

  const locate: Driver["locate"] = async (copy) => {
    const source = nameOf(copy)
    const found = await engine().getVolume(source).inspect(inTime()).catch(tolerate(404))
    // The engine would make an empty one.
    if (!found && !isShared(copy)) throw launchFailed(`The Docker volume ${source} is gone.`)
    if (!found) await provision(copy)
    return { source, plugin: await pluginOf(copy) }
  }

  const dropReader = (copy: Copy): Promise<unknown> =>
    engine()
      .getContainer(`${nameOf(copy)}-reader`)
      .remove({ force: true, ...inTime() })
      .catch(tolerate(404))

  return {
    provision,
    locate,
    async archive(copy, signal, use) {
      await dropReader(copy)
      const Mounts = [dockerMountOf({ ...(await locate(copy)), target: "/volume" })]
      const imported = await engine().importImage(Readable.from([EMPTY_ARCHIVE]), { repo: EMPTY_IMAGE })
      await finished(imported.resume())
      try {
        const body = { Image: EMPTY_IMAGE, Cmd: ["none"], Labels: labelsOf(proprietor), HostConfig: { Mounts } }
        const request = { _query: { name: `${nameOf(copy)}-reader` }, _body: body, ...inTime() }
        const { id } = await engine().createContainer(request).catch(refused)
        const query = { path: "/volume/." }
        await use(await openStream(engine(), { method: "GET", path: `/containers/${id}/archive`, query, signal }))
      } finally {
        await dropReader(copy)
        await engine().getImage(EMPTY_IMAGE).remove(inTime()).catch(tolerate(404, 409))
      }
    },
    async remove(copy) {
      await dropReader(copy)
      await engine().getVolume(nameOf(copy)).remove(inTime()).catch(tolerate(404))
    },
  }
}
