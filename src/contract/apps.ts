import { resourcePath } from "./api.ts"

/** GET with `?spec=&version=`, giving an `AppForm`. The app need not exist yet. */
export const appFormPath = (namespace: string, name: string): string => `${resourcePath("apps", namespace, name)}/form`
