const VERTEX = 'https://aiplatform.googleapis.com'

/** The built-in routes. A client's base URL is the route plus what the provider's own has after this address. */
export const BUILT_IN_UPSTREAMS: Readonly<Record<string, string>> = {
  openai: 'https://api.openai.com',
  anthropic: 'https://api.anthropic.com',
  gemini: 'https://generativelanguage.googleapis.com',
  vertex: VERTEX,
  ollama: 'http://127.0.0.1:11434',
  deepseek: 'https://api.deepseek.com',
  openrouter: 'https://openrouter.ai/api',
  groq: 'https://api.groq.com/openai',
  mistral: 'https://api.mistral.ai',
  xai: 'https://api.x.ai',
  together: 'https://api.together.xyz',
  vllm: 'http://127.0.0.1:8000',
  llamacpp: 'http://127.0.0.1:8080',
}

const VERTEX_LOCATION = /^\/v\w+\/projects\/[^/]+\/locations\/(?:([a-z]+-[a-z]+\d+)|(us|eu))\//
const VERTEX_REGION =
  /^https:\/\/(?:[a-z]+-[a-z]+\d+-aiplatform|aiplatform\.(?:us|eu)\.rep)\.googleapis\.com$/

/** Vertex AI serves each location from a host of its own, which Google's SDKs pick in the same way. */
export function regionalOrigin(origin: string, path: string): string {
  const location = origin === VERTEX && VERTEX_LOCATION.exec(path)
  if (!location) return origin
  const [, region, area] = location
  return `https://${region ? `${region}-aiplatform` : `aiplatform.${area}.rep`}.googleapis.com`
}

/** The origin under which the built-in routes list this one. */
export function listedOrigin(origin: string): string {
  return VERTEX_REGION.test(origin) ? VERTEX : origin
}

/** Their values are kept out of keys, entries and logs, and strict runs get placeholders for them. */
export const KEY_VARIABLES: readonly string[] = [
  'OPENAI_API_KEY',
  'CODEX_API_KEY',
  'AZURE_OPENAI_API_KEY',
  'AZURE_OPENAI_AD_TOKEN',
  'AZURE_API_KEY',
  'ANTHROPIC_API_KEY',
  'ANTHROPIC_AUTH_TOKEN',
  'ANTHROPIC_OAUTH_TOKEN',
  'GEMINI_API_KEY',
  'GOOGLE_API_KEY',
  'GOOGLE_GENERATIVE_AI_API_KEY',
  'GOOGLE_CLOUD_API_KEY',
  'OLLAMA_API_KEY',
  'DEEPSEEK_API_KEY',
  'OPENROUTER_API_KEY',
  'GROQ_API_KEY',
  'MISTRAL_API_KEY',
  'XAI_API_KEY',
  'TOGETHER_API_KEY',
  'TOGETHER_AI_API_KEY',
  'AWS_BEARER_TOKEN_BEDROCK',
]

/** Long enough to count as a credential, so that it becomes the same token as the key that it stands for. */
export const PLACEHOLDER_KEY = 'reprise-strict-placeholder-key'
