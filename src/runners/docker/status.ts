import type Docker from "dockerode"
import type { EngineStatus } from "../../contract/observe.ts"
import { inTime, jsonLines, openStream } from "./engine.ts"

const TIMEOUT_MS = 1_500

async function ask<Answer>(docker: Docker, path: string): Promise<Answer | undefined> {
  const answer = await openStream(docker, { method: "GET", path, signal: inTime(TIMEOUT_MS).abortSignal })
  for await (const value of jsonLines<Answer>(answer)) return value
  return undefined
}

export async function statusOfEngine(docker: Docker): Promise<EngineStatus | undefined> {
  const [about, info] = await Promise.all([
    ask<Docker.DockerVersion>(docker, "/version"),
    ask<{ readonly ContainersRunning: number; readonly Images: number }>(docker, "/info"),
  ])
  if (!about || !info) return undefined
  const { Version: version, ApiVersion: apiVersion } = about
  return { driver: "docker", version, apiVersion, containerNum: info.ContainersRunning, imageNum: info.Images }
}
