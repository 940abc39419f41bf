import { ratio } from '../lib/report.mjs'
import { reprise } from '../targets/proxies.mjs'
import { anthropic, anthropicCount } from '../workloads/dialects/anthropic.mjs'
import { gemini, vertex } from '../workloads/dialects/gemini.mjs'
import { ollamaChat, ollamaGenerate } from '../workloads/dialects/ollama.mjs'
import { openaiChat } from '../workloads/dialects/openai-chat.mjs'
import {
  completions,
  embeddings,
  images,
  moderations,
  speech,
  transcriptions,
} from '../workloads/dialects/openai-other.mjs'
import { openaiResponses } from '../workloads/dialects/openai-responses.mjs'
import { standardWorkloads } from '../workloads/standard.mjs'

export const about = 'The same text through `reprise serve` in each protocol, against OpenAI chat.'

const azureChat = {
  ...openaiChat,
  route: 'azure',
  path: () => '/openai/deployments/example/chat/completions?api-version=2024-10-21',
}

const DIALECTS = {
  chat: openaiChat,
  azure: azureChat,
  responses: openaiResponses,
  completions,
  embeddings,
  images,
  moderations,
  speech,
  transcriptions,
  anthropic,
  'anthropic-count': anthropicCount,
  gemini,
  vertex,
  ollama: ollamaChat,
  'ollama-generate': ollamaGenerate,
}

export default async function protocols(bench) {
  const { small, agent } = standardWorkloads(bench)
  const all = Object.entries(DIALECTS).filter(([name]) => bench.wantsTarget(name))
  const streaming = all.filter(([, dialect]) => dialect.streamed)
  await compare(bench, 'small', small, all)
  await compare(bench, 'agent', agent, streaming)
}

async function compare(bench, title, generate, dialects) {
  if (!bench.wantsWorkload(title) || dialects.length === 0) return
  const entrants = dialects.map(([name, dialect]) => ({
    target: { ...reprise, name },
    workload: generate({ name: `${title}-${name}`, dialect }),
  }))
  const { chat, ...others } = await bench.race(`${title}: about ${entrants[0].workload.about}`, entrants)
  bench.report.goals(
    Object.entries(others).map(([name, figures]) => ({
      what: `replay: ${name} ÷ chat`,
      value: ratio('replay', figures, chat),
      atMost: 1.5,
    })),
  )
}
