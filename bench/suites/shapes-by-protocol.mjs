import { nearFloor } from '../lib/goals.mjs'
import { floor, reprise } from '../targets/proxies.mjs'
import { anthropic } from '../workloads/dialects/anthropic.mjs'
import { gemini, geminiEmbeddings } from '../workloads/dialects/gemini.mjs'
import { ollamaChat, ollamaEmbeddings } from '../workloads/dialects/ollama.mjs'
import { floatEmbeddings } from '../workloads/dialects/openai-other.mjs'
import { openaiResponses } from '../workloads/dialects/openai-responses.mjs'
import { SHAPES } from '../workloads/shapes.mjs'

export const about = 'Each shape in the other protocols, through `serve`. Each protocol has its own floor.'

const CHATS = { responses: openaiResponses, anthropic, gemini, ollama: ollamaChat }
const DIALECTS = {
  'moving-marker': {},
  'embedding-batches': { floats: floatEmbeddings, gemini: geminiEmbeddings, ollama: ollamaEmbeddings },
}

export default async function shapesByProtocol(bench) {
  for (const [shape, generate] of Object.entries(SHAPES)) {
    if (!bench.wantsWorkload(shape)) continue
    const goals = []
    for (const [name, dialect] of Object.entries(DIALECTS[shape] ?? CHATS)) {
      if (!bench.wantsTarget(name)) continue
      const workload = { ...generate(bench.quick ? 0.1 : 1, dialect), name: `${shape}-${name}` }
      const results = await bench.race(`${workload.name}: ${workload.about}`, [
        { target: { ...floor, name }, name: 'floor', workload },
        { target: { ...reprise, name }, workload },
      ])
      goals.push(nearFloor(name, results))
    }
    bench.report.goals(goals)
  }
}
