import type { Instance } from "../../../domain/instance/model.ts"

/** Without tag or digest, and as short as Docker lists it. */
export const repositoryOf = (image: string): string =>
  image.replace(/(:[\w.-]+)?(@.*)?$/, "").replace(/^((index\.)?docker\.io\/)?(library\/(?=[^/]+$))?/, "")

/** What to run: the rollout's digest, once it has one. Without a tag or a digest, the engine would pull every tag. */
export function referenceOf({ template: { image = "" }, imageDigest }: Instance): string {
  if (imageDigest && !image.includes("@")) return `${repositoryOf(image)}@${imageDigest}`
  return /[:@][^/]*$/.test(image) ? image : `${image}:latest`
}
