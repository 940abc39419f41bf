export type FetchInput = string | URL | Request

/** Not by `instanceof`, which would make Node load its fetch. */
export function isRequest(input: FetchInput): input is Request {
  return typeof input === 'object' && input !== null && 'url' in input
}

export function urlOf(input: FetchInput): string {
  return isRequest(input) ? input.url : String(input)
}
