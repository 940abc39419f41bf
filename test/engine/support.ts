import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { node } from '../doors/support.ts'
import { ROOT } from '../support/index.ts'

/** Runs `source` in a process of its own, with `createReprise` and `ask(cache, text)` at hand. */
export function program(source: string, provider: { url: string }, flags: string[] = []) {
  const prelude = `
    import { createReprise } from '${pathToFileURL(join(ROOT, 'dist/index.js')).href}'
    const post = (cache, body) => cache.fetch('https://api.openai.com/v1/chat/completions', { method: 'POST', body })
    const ask = (cache, content = 'hi', more) =>
      post(cache, JSON.stringify({ model: 'model-with-a-long-name', ...more, messages: [{ role: 'user', content }] }))
  `
  return node([...flags, '--input-type=module', '-e', prelude + source], { provider })
}
