import { expect, it } from "vitest"
import { cliReference } from "./cli-reference.ts"
import { specReference } from "./spec-reference.ts"

it.each([
  ["cli-reference.md", cliReference],
  ["spec-reference.md", specReference],
])("docs/%s says what the code does; `npm run docs` rewrites it", async (file, write) => {
  await expect(write()).toMatchFileSnapshot(`../../docs/${file}`)
})
