// Images and audio: requests may be uploads, and answers need not be JSON.
import { fieldText, type KeyedRequest } from '../key/request.ts'
import { posts } from './endpoints.ts'
import { commonProblem, hasItems, judgeResult, UNFINISHED } from './judging.ts'
import { objectOf, objectsOf, stringOf } from './loose.ts'
import { restateUpload } from './multipart.ts'
import { OPENAI_FIELDS, sealedIfDataUrl, usageIn } from './openai.ts'
import { commonErrorBody, type ParsedAnswer, type Protocol, type Verdict } from './protocol.ts'

const image = { image_url: sealedIfDataUrl }

interface Media extends Pick<Protocol, 'name' | 'matches' | 'pieces' | 'sealed'> {
  /** The type of the event that completes one result in a stream. */
  done: RegExp
  judgeUnstreamed: (answer: ParsedAnswer) => Verdict
}

function media({ done, judgeUnstreamed, ...particular }: Media): Protocol {
  const isDone = (data: unknown): boolean => done.test(stringOf(objectOf(data).type) ?? '')
  return {
    ...particular,
    request: { shape: { ...OPENAI_FIELDS, images: image, mask: image } },
    restate: restateUpload,
    repeats: 'draw',
    judge(answer, request) {
      if (answer.framing === 'whole') return judgeUnstreamed(answer)
      const results = answer.events.filter(({ data }) => isDone(data))
      const problem =
        commonProblem(answer) ?? (results.length < resultsAskedFor(request) ? UNFINISHED : undefined)
      return { problem, usage: usageIn(objectOf(results.at(-1)?.data)) }
    },
    ending: ({ data }) => (isDone(data) ? 'closing' : undefined),
    usageAt: [['usage']],
    errorBody: commonErrorBody,
  }
}

function resultsAskedFor(request: KeyedRequest | undefined): number {
  // In an upload it is text.
  return Number(JSON.parse((request && fieldText(request, 'n')) ?? '1')) || 1
}

/** An answer in one of the `raw` types has no ending of its own, so only a broken connection shows a cut. */
function rawOr(raw: RegExp, judgeJson: Media['judgeUnstreamed']): Media['judgeUnstreamed'] {
  return (answer) => {
    const [event] = answer.events
    const isRaw = raw.test(answer.contentType) && typeof event?.data !== 'object'
    return isRaw && (answer.binary || event?.text) ? {} : judgeJson(answer)
  }
}

const judgeImages = judgeResult(({ data }) => hasItems(data), usageIn)

export const openaiImages = media({
  name: 'openai-images',
  matches: posts('/images/generations', '/images/edits', '/images/variations'),
  done: /^image_(?:generation|edit)\.completed$/,
  judgeUnstreamed(answer) {
    const verdict = judgeImages(answer)
    if (objectsOf(objectOf(answer.events[0]?.data).data).some((each) => !each.b64_json)) {
      verdict.problem ??= 'its images are links, which expire; ask for response_format "b64_json"'
    }
    return verdict
  },
  sealed: (path) => path.at(-1) === 'b64_json',
})

export const openaiSpeech = media({
  name: 'openai-speech',
  matches: posts('/audio/speech'),
  done: /^speech\.audio\.done$/,
  judgeUnstreamed: rawOr(
    /^(?:audio\/|application\/(?:octet-stream|ogg))/i,
    judgeResult(() => false),
  ),
  sealed: () => true,
})

export const openaiTranscription = media({
  name: 'openai-transcription',
  matches: posts('/audio/transcriptions', '/audio/translations'),
  done: /^transcript\.text\.done$/,
  judgeUnstreamed: rawOr(
    /^(?:text\/(?:plain|vtt|srt)|application\/x-subrip)/i,
    judgeResult(({ text }) => typeof text === 'string', usageIn),
  ),
  pieces(data, take) {
    const { type, delta, text } = objectOf(data)
    if (type) take('', 'text', delta, ['delta'])
    else take('', 'text', text, ['text'])
  },
  sealed: (path) => path[0] === 'logprobs',
})
