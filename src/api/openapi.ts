import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { VERSION } from "../contract/version.ts"
import type { Route } from "./route.ts"

const jsonSchemaOf = (schema: Schema.Constraint): object => {
  const document = Schema.toJsonSchemaDocument(schema)
  return { ...document.schema, ...(Object.keys(document.definitions).length > 0 && { $defs: document.definitions }) }
}

const operationOf = ({ path, summary, isPublic, query, body }: Route): object => ({
  summary,
  ...(isPublic && { security: [] }),
  parameters: [
    ...Array.from(path.matchAll(/:(\w+)/g), ([, name]) => ({
      name,
      in: "path",
      required: true,
      schema: { type: "string" },
    })),
    ...Object.entries(query?.fields ?? {}).map(([name, field]) => ({ name, in: "query", schema: jsonSchemaOf(field) })),
  ],
  ...(body && { requestBody: { content: { "application/json": { schema: jsonSchemaOf(body) } } } }),
  responses: {
    "2XX": { description: "Done." },
    default: { description: "An RFC 9457 problem document.", content: { "application/problem+json": {} } },
  },
})

function describeRoutes(routes: readonly Route[]): object {
  const paths: Record<string, object> = {}
  for (const route of routes) {
    const path = route.path.replace(/:(\w+)/g, "{$1}")
    paths[path] = { ...paths[path], [route.method.toLowerCase()]: operationOf(route) }
  }
  return {
    openapi: "3.1.0",
    info: { title: "Runelog", version: VERSION },
    security: [{ bearer: [] }],
    components: { securitySchemes: { bearer: { type: "http", scheme: "bearer" } } },
    paths,
  }
}

export const openApiRoute = (routes: readonly Route[]): Route => ({
  method: "GET",
  path: "/v1/openapi.json",
  summary: "This document.",
  handle: () => Effect.sync(() => ({ json: describeRoutes(routes) })),
})
