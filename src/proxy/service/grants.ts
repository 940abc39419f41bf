// Who may do what, from the flags and the tokens file. No message here quotes a value: it may be a token.
import { readFileSync } from 'node:fs'
import { codeOf, UsageError } from '../../errors.ts'
import { fileText } from '../../recordings/entry.ts'
import { NAMESPACE, NAMESPACE_RULE } from '../../stores/open.ts'

export interface Grant {
  token: string
  /** Left out for the one that the proxy was started with. */
  namespace?: string | undefined
  readOnly?: boolean
  admin?: boolean
}

export type TokenFlags = {
  token?: string
  adminToken?: string
  tokens?: string
}

const FIELDS = new Set(['token', 'namespace', 'readOnly', 'admin'])
const SHORTEST_TOKEN = 16
const TOKEN = new RegExp(`^[\\w.~+/=-]{${SHORTEST_TOKEN},512}$`)

export async function readGrants({ token, adminToken, tokens: file }: TokenFlags): Promise<Grant[]> {
  const grants: Grant[] = file === undefined ? [] : await readFile(file)
  if (token !== undefined) grants.push({ token: checkToken(token, '--token or REPRISE_TOKEN') })
  if (adminToken !== undefined)
    grants.push({ token: checkToken(adminToken, '--admin-token or REPRISE_ADMIN_TOKEN'), admin: true })
  if (new Set(grants.map((grant) => grant.token)).size < grants.length)
    throw new UsageError('The same token is given twice. Each needs its own value.')
  if (grants.every((grant) => grant.admin))
    throw new UsageError('An admin token makes no calls. Give a token for clients too.')
  return grants
}

async function readFile(file: string): Promise<Grant[]> {
  const { parseDocument, LineCounter } = await import('yaml')
  let text: string
  try {
    text = fileText(readFileSync(file))
  } catch (error) {
    if (error instanceof TypeError) throw new UsageError(`${file} is not UTF-8. Save it in that encoding.`)
    throw new UsageError(`--tokens names a file, and that cannot be read: ${codeOf(error)}.`)
  }
  const lineCounter = new LineCounter()
  // Values stay text, so that a token of digits is not rounded.
  const document = parseDocument(text, {
    schema: 'failsafe',
    customTags: ['null'],
    merge: true,
    lineCounter,
    logLevel: 'error',
  })
  const [flaw] = document.errors
  if (flaw) {
    const cause = flaw.code.toLowerCase().replaceAll('_', ' ')
    throw new UsageError(
      `${file} is not valid YAML at line ${lineCounter.linePos(flaw.pos[0]).line}: ${cause}.`,
    )
  }
  let items: unknown
  try {
    items = (document.toJS() as { tokens?: unknown } | null)?.tokens
  } catch {
    throw new UsageError(
      `${file} is not valid YAML: a value that starts with "*" must name an earlier anchor.`,
    )
  }
  if (!Array.isArray(items) || items.length === 0)
    throw new UsageError(`${file} needs a list under "tokens:", with items such as "- token: …".`)
  return items.map((item: unknown, i) => grantOf(item, `${file}, item ${i + 1}`))
}

function grantOf(item: unknown, place: string): Grant {
  const fields = (typeof item === 'object' && item ? item : {}) as Record<string, unknown>
  // A misspelt "readOnly" must not leave a token able to write.
  const unknown = Object.keys(fields).find((name) => !FIELDS.has(name))
  if (unknown !== undefined) {
    const name = unknown.length < SHORTEST_TOKEN ? `"${unknown}" is not a field` : 'a field is unknown'
    throw new UsageError(`${place}: ${name}. The fields are ${[...FIELDS].join(', ')}.`)
  }
  const { token, namespace } = fields
  if (namespace !== undefined && (typeof namespace !== 'string' || !NAMESPACE.test(namespace)))
    throw new UsageError(`${place}: the namespace is not valid. ${NAMESPACE_RULE}`)
  const [readOnly, admin] = ['readOnly', 'admin'].map((name) => isSet(fields[name], `${place}: "${name}"`))
  if (admin && (namespace || readOnly))
    throw new UsageError(`${place}: an admin token controls the whole proxy, so it takes no other field.`)
  return { token: checkToken(token, `${place}: "token"`), namespace, readOnly, admin }
}

function isSet(value: unknown, place: string): boolean {
  if (value === undefined) return false
  if (typeof value === 'string' && /^(?:true|yes|on|false|no|off)$/i.test(value))
    return /^(?:t|y|on)/i.test(value)
  throw new UsageError(`${place} must be true or false.`)
}

function checkToken(token: unknown, place: string): string {
  if (typeof token === 'string' && TOKEN.test(token.trim())) return token.trim()
  const rule = `${SHORTEST_TOKEN} to 512 letters, digits or "-._~+/="`
  throw new UsageError(`${place} must be ${rule}. \`openssl rand -hex 24\` makes one.`)
}
