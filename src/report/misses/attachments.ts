// An image is compared by its digest. Its base64 has no words to show, and comparing it would copy it many times.
import { sha256 } from '../../key/digest.ts'
import type { RequestRecord } from '../../key/request.ts'
import { token } from '../../key/tokens.ts'
import { sizeOf } from '../text/words.ts'

/** A whole JSON string, or the rest of a data URL. Its start tells enough, and checking all would take ten times as long. */
const BASE64 = /("|;base64,)([A-Za-z\d+/]{1000}[^"\\ ]*)(?=")/g
const DIGESTED = /\{\{reprise:file, [^{}]+\}\}$/

export function withFilesDigested<Request extends RequestRecord>(request: Request): Request {
  return {
    ...request,
    fields: request.fields.map(({ name, digest, text }) => ({ name, digest, text: digested(text) })),
    messages: request.messages.map(({ digest, fromModel, text }) => ({
      digest,
      fromModel,
      text: digested(text),
    })),
  }
}

export function isDigestedFile(text = ''): boolean {
  return DIGESTED.test(text)
}

function digested(json: string): string {
  return json.replace(BASE64, (_, opening: string, base64: string) => {
    const size = sizeOf(Math.floor(0.75 * base64.length))
    return opening + token(`file, ${size}, digest ${sha256(base64).slice(0, 16)}`)
  })
}
