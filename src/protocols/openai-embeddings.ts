// Embeddings and moderations: one input always gets one answer.
import { posts } from './endpoints.ts'
import { hasItems, judgeResult } from './judging.ts'
import { objectsOf } from './loose.ts'
import { OPENAI_FIELDS, sealedIfDataUrl, usageIn } from './openai.ts'
import { commonErrorBody, type Protocol } from './protocol.ts'

export const openaiEmbeddings: Protocol = {
  name: 'openai-embeddings',
  matches: posts('/embeddings'),
  request: { shape: { ...OPENAI_FIELDS, input: { image_url: { url: sealedIfDataUrl } } } },
  repeats: 'same',
  judge: judgeResult(
    ({ data }) => hasItems(data) && objectsOf(data).every((each) => each.embedding),
    usageIn,
  ),
  sealed: () => true,
  usageAt: [['usage']],
  errorBody: commonErrorBody,
}

export const openaiModerations: Protocol = {
  ...openaiEmbeddings,
  name: 'openai-moderations',
  matches: posts('/moderations'),
  judge: judgeResult(({ results }) => hasItems(results), usageIn),
}
