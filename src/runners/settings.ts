/** What a runefile can change about one node's runners. */
export interface RunnerSettings {
  /** How much of an ended instance's output is kept. */
  readonly keptOutputBytes?: number
  readonly containerLogBytes?: number
  readonly containerLogFiles?: number
  readonly negotiationTimeoutMs?: number
  readonly localVolumeRoot?: string
  readonly providerMirror?: string
}
