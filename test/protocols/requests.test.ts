// What each protocol leaves out of the key, and what it must not.
import { expect, test } from 'vitest'
import { bodyText } from '../../src/key/request.ts'
import { keyed, protocolOf } from './support.ts'

const [CHAT, RESPONSES, MESSAGES, GEMINI, OLLAMA] = [
  '/v1/chat/completions',
  '/v1/responses',
  '/v1/messages',
  '/v1/models/m:generateContent',
  '/api/chat',
]
const parts = (...each: object[]) => ({ contents: [{ parts: each }] })
const input = (...items: object[]) => ({ input: items })

type Case = [string, string, (value: string) => object]
const keysDiffer = (path: string, body: Case[2]) =>
  keyed({ path, body: body('first') }).key !== keyed({ path, body: body('second') }).key

test.each<Case>([
  ["a message's id", RESPONSES, (id) => input({ id, type: 'message', role: 'user', content: 'Hi' })],
  ["an untyped message's id", RESPONSES, (id) => input({ id, role: 'user', content: 'Hi' })],
  [
    "a tool output's id",
    RESPONSES,
    (id) => input({ id, type: 'function_call_output', call_id: 'c', output: '' }),
  ],
  [
    'a call id with its call',
    RESPONSES,
    (call_id) =>
      input(
        { type: 'custom_tool_call', id: call_id, call_id, input: '' },
        { type: 'custom_tool_call_output', call_id, output: '' },
      ),
  ],
  [
    'an id that the agent gave a call',
    GEMINI,
    (id) => parts({ functionCall: { id } }, { functionResponse: { id } }),
  ],
  ['the same in snake case', GEMINI, (id) => parts({ function_call: { id } }, { function_response: { id } })],
])('%s is a label', (_, path, body) => {
  expect(keysDiffer(path, body)).toBe(false)
})

test.each<Case>([
  ['an item reference', RESPONSES, (id) => input({ type: 'item_reference', id })],
  ['an untyped item reference', RESPONSES, (id) => input({ id })],
  ['a message with no content', RESPONSES, (id) => input({ type: 'message', id, content: null })],
  ["a reasoning item's id", RESPONSES, (id) => input({ type: 'reasoning', id, summary: [], content: [] })],
  [
    'a call id whose call is stored',
    RESPONSES,
    (call_id) => input({ type: 'function_call_output', call_id, output: '' }),
  ],
  [
    "a local shell output's id",
    RESPONSES,
    (id) => input({ type: 'local_shell_call_output', id, output: '' }),
  ],
  ['the previous response', RESPONSES, (id) => ({ previous_response_id: id })],
  ['a thread', MESSAGES, (id) => ({ thread: { type: 'continue', previous_message_id: id } })],
  ["an id among a call's arguments", GEMINI, (id) => parts({ functionCall: { args: { id } } })],
  ['a signature', GEMINI, (thoughtSignature) => parts({ text: '', thoughtSignature })],
  ['cached content', GEMINI, (cachedContent) => ({ cachedContent })],
  [
    "a schema's property called headers",
    RESPONSES,
    (value) => ({ tools: [{ parameters: { headers: value } }] }),
  ],
  ['an option', OLLAMA, (stop) => ({ options: { stop } })],
])('%s is in the key', (_, path, body) => {
  expect(keysDiffer(path, body)).toBe(true)
})

const policy = (value: string) => ({
  network_policy: { domain_secrets: [{ domain: 'd', name: 'N', value }] },
})

test.each<Case>([
  ["an MCP server's token", RESPONSES, (authorization) => ({ tools: [{ type: 'mcp', authorization }] })],
  ["an MCP server's headers", RESPONSES, (key) => ({ tools: [{ type: 'mcp', headers: { 'X-Key': key } }] })],
  [
    'the same in a later turn',
    RESPONSES,
    (authorization) => input({ type: 'additional_tools', tools: [{ authorization }] }),
  ],
  [
    "a container's secrets",
    RESPONSES,
    (value) => ({ tools: [{ container: policy(value) }, { environment: policy(value) }] }),
  ],
  [
    "an Azure data source's keys",
    CHAT,
    (key) => ({
      data_sources: [
        { parameters: { authentication: { key }, embedding_dependency: { authentication: { key } } } },
      ],
    }),
  ],
  ['a key for a gateway to use', CHAT, (api_key) => ({ api_key })],
  [
    "an MCP server's token for Claude",
    MESSAGES,
    (authorization_token) => ({ mcp_servers: [{ authorization_token }] }),
  ],
  [
    "a search tool's key",
    GEMINI,
    (apiKey) => ({
      tools: [{ exaAiSearch: { apiKey } }, { google_maps: { auth_config: { api_key: apiKey } } }],
    }),
  ],
  [
    "a retrieval API's key",
    GEMINI,
    (apiKeyString) => ({
      tools: [{ retrieval: { externalApi: { authConfig: { apiKeyConfig: { apiKeyString } } } } }],
    }),
  ],
  [
    "an MCP server's headers for Gemini",
    GEMINI,
    (key) => ({ tools: [{ mcpServers: [{ streamableHttpTransport: { headers: { key } } }] }] }),
  ],
])('%s is neither keyed nor stored', (_, path, body) => {
  expect(keysDiffer(path, body)).toBe(false)
  expect(bodyText(keyed({ path, body: body('marker') }))).not.toContain('marker')
})

test.each<Case>([
  [
    'reasoning',
    RESPONSES,
    (text) => input({ type: 'reasoning', summary: [{ text }], content: [{ text }], encrypted_content: text }),
  ],
  ['a compaction', RESPONSES, (text) => input({ type: 'compaction', encrypted_content: text })],
  [
    'an image',
    RESPONSES,
    (text) => input({ role: 'user', content: [{ image_url: `data:image/png;base64,${text}` }] }),
  ],
  [
    'a signature and inline data',
    GEMINI,
    (data) => parts({ thoughtSignature: data }, { inline_data: { data } }),
  ],
  ['an image for Ollama', OLLAMA, (data) => ({ messages: [{ images: [data] }] })],
])('%s keeps a path as it is', (_, path, body) => {
  const workspace = '/work/a'
  expect([...keyed({ path, body: body(workspace) }, { workspace }).held]).toEqual([])
})

test.each([
  ['/v1beta/models/gemini-2.5-pro:streamGenerateContent?alt=sse', 'gemini-2.5-pro'],
  ['/v1/projects/p/locations/l/publishers/anthropic/models/claude@1:rawPredict', 'claude@1'],
  ['/v1/messages', undefined],
])('the model of %s is %s', (path, model) => {
  const request = { ...keyed({ path, body: {} }), destination: `http://127.0.0.1:9${path}` }
  expect(protocolOf({ path }).modelOf!(request)).toBe(model)
})
