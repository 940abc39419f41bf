// What every client program does: it offers a tool that writes a file, runs the call, and prints the last answer.
import { writeFileSync } from 'node:fs'

export const model = 'model-a'
export const system = `Current working directory: ${process.cwd()}`
export const prompt = 'Take a note'
export const tool = { name: 'write', description: 'Writes a file' }
export const schema = {
  type: 'object',
  properties: { path: { type: 'string' }, content: { type: 'string' } },
  required: ['path', 'content'],
}

/** Set to the library's address, it makes a program pass `cache.fetch` to its SDK. */
const library = process.env.TEST_LIBRARY
const cache = library && (await import(library)).createReprise()
export const clientOptions = cache ? { fetch: cache.fetch } : {}

export function write({ path, content }) {
  writeFileSync(path, content)
  return `Wrote ${path}`
}

/** Runs the variant that the command line names, plain and then streamed. */
export async function perform(variants) {
  for (const stream of [false, true]) console.log(await variants[process.argv[2]](stream))
  await cache?.close()
}
