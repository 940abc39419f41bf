const SHORT = 90
const LONGEST = 500_000
const DEEPEST = 12

/** Lays JSON out without parsing it, so that no number is rounded and no member moves. Other text stays as it is. */
export function indent(json: string): string {
  if (json.length <= SHORT || json.length > LONGEST || !isJson(json)) return json
  let depth = 0
  const line = (): string => `\n${'  '.repeat(Math.min(depth, DEEPEST))}`
  return json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|\{\}|\[\]|[{}[\],:]|\s+/g, (token) => {
    if (token === '{' || token === '[') depth++
    if (token === '}' || token === ']') depth--
    if (token === '{' || token === '[' || token === ',') return token + line()
    if (token === '}' || token === ']') return line() + token
    return token === ':' ? ': ' : token.trim()
  })
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text)
    return true
  } catch {
    return false
  }
}
