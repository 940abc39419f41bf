import type { Command } from 'commander'
import { MODES, parseMode } from '../engine/modes.ts'
import { messageOf, UsageError } from '../errors.ts'
import { objectOf, stringOf } from '../protocols/loose.ts'
import { examples, printJson } from '../report/text/terminal.ts'

const TIMEOUT_MS = 10_000

export function define(command: Command): void {
  command
    .argument('[mode]', `${MODES.join(', ')}; without one, print the current mode`)
    .option('--url <url>', "a server's address (default: REPRISE_URL, which `reprise run` sets)")
    .option('--json', 'print JSON')
    .addHelpText(
      'after',
      `\nA server with tokens needs its admin token in REPRISE_ADMIN_TOKEN.\n${examples(
        ['reprise mode off', 'inside a run: send the calls that follow past the cache'],
        ['reprise mode read --url http://127.0.0.1:7411', 'stop a server from recording'],
      )}`,
    )
    .action(switchMode)
}

async function switchMode(given: string | undefined, flags: { url?: string; json?: boolean }): Promise<void> {
  const body = given === undefined ? null : JSON.stringify({ mode: parseMode(given) })
  const url = controlUrl(flags.url ?? process.env.REPRISE_URL)
  const token = process.env.REPRISE_ADMIN_TOKEN?.trim()
  // Checked here, since fetch would quote it in its error.
  if (token && !/^[\x20-\x7e]+$/.test(token))
    throw new UsageError('REPRISE_ADMIN_TOKEN must be printable ASCII.')
  const response = await fetch(url, {
    ...(body && { method: 'PUT', body }),
    headers: { 'content-type': 'application/json', ...(token && { 'x-reprise-token': token }) },
    // The token must not follow one.
    redirect: 'manual',
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch((error: Error) => {
    const cause = messageOf(error.cause ?? error)
    throw new Error(`Cannot reach ${url.origin}: ${cause}. Check that the run or server is still up.`)
  })

  const answer = objectOf(await response.json().catch(() => undefined))
  const mode = MODES.find((each) => each === answer.mode)
  if (response.ok && mode) return flags.json ? printJson({ mode }) : void process.stdout.write(`${mode}\n`)
  const refusal = stringOf(objectOf(answer.error).message)
  const isDenied = response.status === 401 || response.status === 403
  const remedy = isDenied && !token ? " Put the server's admin token in REPRISE_ADMIN_TOKEN." : ''
  throw new Error(
    (refusal ?? `${url.origin} did not answer as reprise does (HTTP ${response.status}).`) + remedy,
  )
}

function controlUrl(base: string | undefined): URL {
  if (!base?.trim())
    throw new UsageError('Use this inside `reprise run`, or give the address of a server with --url.')
  const url = URL.parse(base.trim())
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password)
    throw new UsageError('The address must be a URL with no password, such as http://127.0.0.1:7411.')
  url.pathname = `${url.pathname.replace(/\/+$/, '')}/_reprise/mode`
  return url
}
