// Conversations in no provider's format. A dialect spells them as requests and answers.
//   prompt: { system, tools, task, image?: base64, history: [reply], stream }
//   reply:  { id, text, number?, call?: { id, name, input }, result?, textEvents? }

const TOOL_NAMES = ['read', 'write', 'edit', 'bash', 'grep', 'find', 'list', 'fetch', 'plan', 'ask']

function tool(random, name) {
  const field = () => ({ type: 'string', description: random.text(120) })
  const properties = { path: field(), content: field(), reason: field() }
  return { name, description: random.text(650), schema: { type: 'object', properties, required: ['path'] } }
}

/** A single question of about 1 KB, and its reply. */
export function question(random, number) {
  const task = `Question ${number}: ${random.text(700)}`
  return {
    prompt: { system: random.text(150), tools: [], task, history: [], stream: false },
    reply: { id: random.id(), number, text: random.text(400) },
  }
}

/** A coding agent's exchanges. The first request is 30 KB, and each turn adds 2.9 KB that name the workspace. */
export function codingSession(random, turns, workspace = '/srv/example/project') {
  const system = `${random.text(17_200)}\nWorking directory: ${workspace}`
  const tools = TOOL_NAMES.map((name) => tool(random, name))
  const task = random.text(500)
  const replies = Array.from({ length: turns }, (_, turn) => {
    const path = `${workspace}/src/file-${turn}.ts`
    const input = { path, content: random.text(180) }
    const call = { id: `call_${random.id()}`, name: random.pick(TOOL_NAMES), input }
    return { id: random.id(), text: random.text(420), call, result: `${path}\n${random.text(1910)}` }
  })
  return replies.map((reply, turn) => ({
    prompt: { system, tools, task, history: replies.slice(0, turn), stream: true },
    reply,
  }))
}

/** Cuts text into `count` stream fragments, never inside a character. */
export function fragments(text, count) {
  const letters = [...text]
  const cut = (index) => Math.round((index * letters.length) / count)
  return Array.from({ length: count }, (_, index) => letters.slice(cut(index), cut(index + 1)).join(''))
}
