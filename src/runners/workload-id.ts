/** To a runtime, an init step is a workload like any other. Its id is its instance's, and its name. */
export const workloadIdOf = (instanceId: string, initStep: string | undefined): string =>
  initStep === undefined ? instanceId : `${instanceId}_${initStep}`

export function partsOf(workloadId: string): { readonly instanceId: string; readonly initStep?: string } {
  const [instanceId = "", initStep] = workloadId.split("_")
  return { instanceId, initStep }
}
