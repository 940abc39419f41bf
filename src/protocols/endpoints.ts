// Base URLs vary, so an endpoint is known by the end of its path.
import type { Protocol } from './protocol.ts'

/** Objects that a provider keeps. What is posted under one changes it, whatever the path ends in. */
const STORED =
  /\/(?:agents|assistants|batch|batches|collections|containers|conversations|evals|files|fine_tuning|realtime|responses|sessions|threads|uploads|vector_stores|videos)\//
/** A gateway may call the segments before the API's version anything. */
const UP_TO_VERSION = /^.*\/v\d\w*(?=\/)/

export function posts(...suffixes: string[]): Protocol['matches'] {
  return (method, path) => {
    const suffix = method === 'POST' && suffixes.find((each) => path.endsWith(each))
    return !!suffix && !STORED.test(path.slice(0, path.length - suffix.length + 1).replace(UP_TO_VERSION, ''))
  }
}

export function postsTo(pattern: RegExp): Protocol['matches'] {
  return (method, path) => method === 'POST' && pattern.test(path)
}

/** Google's APIs name the model in the path, as in `/models/NAME:verb`. */
export const modelInPath: NonNullable<Protocol['modelOf']> = ({ destination }) =>
  /\/(?:models|tunedModels|endpoints)\/([^?]+):\w+(?:\?|$)/.exec(destination)?.[1]
