import * as Result from "effect/Result"
import type { Right } from "../access/model.ts"
import { right } from "../access/rights.ts"
import { appKind } from "../app/kind.ts"
import { appTarget, volumesOfApp } from "../app/links.ts"
import { Order } from "../app/order-spec.ts"
import { keyOf, type Ref } from "../core/envelope.ts"
import { notFound, refuse } from "../core/refusal.ts"
import { accept, decider, type Tagged } from "../decider.ts"
import type { Event } from "../entry.ts"
import { releaseTarget } from "../release/model.ts"
import { DeleteService } from "../service/decide.ts"
import type { State } from "../state.ts"
import { DeleteVolume } from "../volume/decide.ts"
import { refOf, type Volume } from "../volume/model.ts"
import { Pruning, Revising, UninstallRelease } from "./release.ts"

export const rightsToDeploy = (state: State, ref: Ref): Right[] => [
  right(appKind.find(state, ref) ? "update" : "create", "apps", ref.namespace),
]

const compiledIn = (command: object): Tagged[] => ("compiled" in command ? [command.compiled as Tagged] : [])

/** Installs or upgrades an app. Admission puts the release that it compiles to in the place of its order. */
export const DeployApp = decider(
  "DeployApp",
  { ...Revising, ...Order.fields },
  {
    from: rightsToDeploy,
    target: releaseTarget,
    before: (_, command) => compiledIn(command),
    decide: (_, command) =>
      compiledIn(command).length > 0 ? accept() : refuse("Invalid", "An app is deployed through a server's API."),
  },
)

/** A volume of a claim template is no part of a release, and its files would stay on its node. */
const erasing = (volume: Volume): Event => ({
  type: "VolumeUpdated",
  ...refOf(volume),
  blueprint: {
    driver: volume.driver,
    driverParameters: volume.driverParameters,
    spec: { ...volume.spec, reclaimPolicy: "delete" },
  },
})

export const DestroyApp = decider("DestroyApp", Pruning, {
  from: (_, { namespace }) => [right("delete", "apps", namespace)],
  target: releaseTarget,
  before(state, command) {
    const { namespace, name, deleteData } = command
    if (!appKind.find(state, command)) return []
    const service = state.services.get(keyOf(command)) ? [DeleteService.make({ namespace, name })] : []
    const volumes = volumesOfApp(state, command).map((volume) => DeleteVolume.make(refOf(volume)))
    return [{ ...command, type: UninstallRelease.type }, ...(deleteData ? [...service, ...volumes] : [])]
  },
  decide: (state, command) =>
    appKind.find(state, command)
      ? Result.succeed(command.deleteData ? volumesOfApp(state, command).map(erasing) : [])
      : notFound(appTarget(command)),
})

export const appDeciders = [DeployApp, DestroyApp]
