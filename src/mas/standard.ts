const OPENAI = 'https://api.openai.com/v1'

const manifest = (kind: string, name: string, spec: object): object => ({
  apiVersion: 'infra/v1',
  kind,
  metadata: { name },
  spec,
})

const bundle = (name: string, ...parts: string[]): object =>
  manifest('InfraBundle', name, { includes: parts.map((part) => `standard:${part}`) })

/** The `standard:` refs. A provider's name is the one MAS gives it, since later versions put it in their keys. */
export const standardManifests = new Map<string, object>([
  ['llm-cache', manifest('InfraMiddleware', 'llm-cache', { middleware: 'llm_cache' })],
  ['llm-proxy-cached', bundle('llm-proxy-cached', 'llm-cache', 'openai')],
  [
    'openai',
    manifest('LLMProxy', 'openai-direct', { proxy: { api_base: OPENAI, api_key_env: 'OPENAI_API_KEY' } }),
  ],
  ['production', bundle('production', 'openai')],
  [
    'llm-proxy',
    manifest('LLMProxy', 'openai-proxy', {
      proxy: {
        api_base: `env:LLM_PROXY_API_BASE|${OPENAI}`,
        api_key_env: 'env:LLM_PROXY_API_KEY_ENV|OPENAI_API_KEY',
      },
    }),
  ],
  [
    'ollama',
    manifest('LLMLocal', 'ollama-local', {
      proxy: { api_base: 'http://localhost:11434/v1' },
      defaults: { llm: 'llama3.2' },
    }),
  ],
  ['development', bundle('development', 'ollama')],
  [
    'chaos-lite',
    manifest('InfraMiddleware', 'chaos-lite', {
      middleware: 'fault_inject',
      params: { rate: 0.05, status_codes: [503, 429], message: 'chaos-lite injected fault' },
    }),
  ],
  ['runtime-default', manifest('RuntimeEngine', 'runtime-default', {})],
  ['local-tools', manifest('ToolProvider', 'local-tools', {})],
])
